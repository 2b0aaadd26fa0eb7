"""Real stacks from files to a file, as whole processes, beside focusweave, Shine Stacker and enfuse.

``python -m tests.benchmarks.bench_stacks`` prints each one's peak memory, and ours for 20 and 300 frames.
"""

import functools
import itertools
import os
import tempfile
from pathlib import Path

from tests.benchmarks import stackers
from tests.benchmarks.timing import Case

# With the lead wanted over focusweave. On small stacks, start-up is much of the time.
STACKS = {"pcb": 2, "micro-connector": 2, "micro-algae": 2, "amber-flies": 1.2, "phone-bucket": 1.2}


def frames(stack):
    return sorted(Path(os.environ["MFIF_DATA"], "stacks", stack).iterdir())


def peers():
    """Yield the name and function of each peer that is installed."""
    if stackers.has_focusweave():
        yield "focusweave", stackers.focusweave
    if stackers.has_shine():
        yield "Shine Stacker", stackers.shine
    if stackers.has_enfuse():
        yield "enfuse", stackers.enfuse


def runnable(stacker, files, folder):
    """Return a call that fuses `files`, under names that tell their format, as the peers need."""
    links = []
    with files[0].open("rb") as first:
        suffix = ".jpg" if first.read(2) == b"\xff\xd8" else files[0].suffix
    home = Path(tempfile.mkdtemp(dir=folder))
    for number, file in enumerate(files):
        links.append(home / f"{number:03}{suffix}")
        links[-1].symlink_to(file.resolve())
    return functools.partial(stacker, links, Path(folder, "fused.tif"))


def cases():
    if not os.environ.get("MFIF_DATA"):
        return
    with tempfile.TemporaryDirectory() as folder:
        for stack in STACKS:
            ours = runnable(stackers.ours, frames(stack), folder)
            if not any(peers()):
                yield Case(f"process {stack} alone", ours)
            for name, peer in peers():
                # enfuse does not align, so somewhat more than its time is allowed.
                target = {"enfuse": 1 / 1.3, "focusweave": STACKS[stack]}.get(name, 3)
                yield Case(
                    f"process {stack} beside {name}",
                    ours,
                    runnable(peer, frames(stack), folder),
                    name,
                    target,
                )


def print_peak_memory():
    with tempfile.TemporaryDirectory() as folder:
        runnable(stackers.ours, frames("pcb"), folder)()  # Compiling takes memory of its own.
        for stack, (name, stacker) in itertools.product(STACKS, [("mfif", stackers.ours), *peers()]):
            print(f"{stack:<32}{name:<16}{runnable(stacker, frames(stack), folder)() / 1e6:>6.0f} MB")
        files = frames("micro-connector")
        for count in 20, 300:
            to_and_fro = list(itertools.islice(itertools.cycle(files + files[::-1]), count))
            peak = runnable(stackers.ours, to_and_fro, folder)()
            print(f"{f'micro-connector, {count} frames':<32}{'mfif':<16}{peak / 1e6:>6.0f} MB")


if __name__ == "__main__":
    print_peak_memory()
