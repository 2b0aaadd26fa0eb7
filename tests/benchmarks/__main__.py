"""Time everything beside its peer, worst gap first: ``python -m tests.benchmarks [SUITE...] [-k TEXT]``."""

import importlib
import math
from pathlib import Path

import click

from tests.benchmarks.timing import race

SUITES = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))


def measure(case, seconds):
    """Return how far a case stands above its target, and its line of the table."""
    ours, *peer = race(*filter(None, (case.ours, case.peer)), seconds=seconds, rest=case.rest)
    line = f"{case.name:<66}{ours * 1e3:>10.2f} ms"
    if not peer:
        return math.inf, line
    ratio = peer[0] / ours
    line += f"{peer[0] * 1e3:>10.2f} ms {ratio:>6.2f}× {case.peer_name} (target {case.target:.2g}×)"
    return ratio / case.target, line + (" SHORT" if ratio < case.target else "")


@click.command(help=__doc__)
@click.argument("suites", nargs=-1, type=click.Choice(SUITES))
@click.option("-k", "texts", multiple=True, help="Run only the cases whose name holds each such text.")
@click.option("--seconds", default=0.5, help="The least time spent on a case.")
def main(suites, texts, seconds):
    rows = []
    for suite in suites or SUITES:
        for case in importlib.import_module(f"tests.benchmarks.bench_{suite}").cases():
            if all(text in case.name for text in texts):
                rows.append(measure(case, seconds))
                click.echo(rows[-1][1], err=True)
    click.echo(f"\n{'worst gap first':<66}{'mfif':>13}{'peer':>13}")
    for _, line in sorted(rows, key=lambda row: row[0]):
        click.echo(line)


main()
