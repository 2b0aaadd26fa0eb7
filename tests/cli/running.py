"""The command, run in this process."""

from click.testing import CliRunner

from mfif.cli import main

QUICK = ("--method", "average", "--no-align")
"""For tests of files, where the method does not matter."""


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def succeed(*arguments):
    result = run(*arguments)
    assert result.exit_code == 0, result.output
    return result


def error_line(result):
    """Return the message of a failed run, which must be one line."""
    assert result.exit_code == 1, result.output
    (line,) = (line for line in result.stderr.splitlines() if not line.startswith("Compiling"))
    assert line.startswith("Error: ")
    return line
