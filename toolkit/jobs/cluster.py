"""Fusing many stacks on a Dask cluster, one task a stack."""

import asyncio
import collections
import contextlib
import functools
import itertools
import json
import logging
import math
import os
import queue
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import mfif
from mfif.core.report import summary
from mfif.io import atomic_write, natural_key, remove_drafts
from mfif.jobs._job import Job
from mfif.jobs._resume import Outcome, resumed
from mfif.kernels.runtime.threads import thread_count

try:
    import dask
    import distributed
except ImportError as error:
    raise ImportError("mfif batch needs Dask; install mfif with its dask extra") from error

SUMMARY = "mfif-summary.json"
_WORKER_BYTES, _PIXEL_BYTES = 400e6, 50  # a generous guess at what one running task takes
# Each of these slows a task by a few percent: page faults after every free, and a sampling thread.
_SETTINGS = {
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    "distributed.worker.profile.enabled": False,
}
# The client stops the workers. If Ctrl-C reached them too, each would print a traceback.
_IGNORE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"


@contextlib.contextmanager
def local_client(workers: int, threads: int) -> Iterator[distributed.Client]:
    """Start worker processes that listen on loopback only. Each fuses one stack at a time on `threads`."""
    loopback = "127.0.0.1"
    with (
        dask.config.set(_SETTINGS),
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host=loopback,
            dashboard_address=f"{loopback}:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=None,  # Dask would pause a worker to spill results, and these tasks have none.
            silence_logs=logging.CRITICAL,
            preload=[_IGNORE_CTRL_C],
            env={"MFIF_NUM_THREADS": str(threads)},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def connect(
    first_jobs: Sequence[Job], scheduler: str | None, workers: int | None
) -> contextlib.AbstractContextManager[distributed.Client]:
    """Return a context with a client of `scheduler`, or of local workers that fit the cores and memory."""
    if scheduler:
        return distributed.Client(scheduler, set_as_default=False)
    pixels = max(math.prod(job.stack.shape[1:3]) for job in first_jobs)
    room = max(1, int(distributed.system.MEMORY_LIMIT / (_WORKER_BYTES + _PIXEL_BYTES * pixels)))
    if any(job.options.get("device") == "cuda" for job in first_jobs):
        room = 1  # Each process would hold a CUDA context and its own buffers on the one GPU.
    workers = min(len(first_jobs), workers or min(thread_count(), room))
    return local_client(workers, max(1, thread_count() // workers))


@contextlib.contextmanager
def running(
    plan: Iterable[Outcome | tuple[str, Job]], scheduler: str | None = None, workers: int | None = None
) -> Iterator[tuple[int, Iterator[Outcome]]]:
    """Start a plan's jobs, and yield the number of stacks with an iterator of their outcomes as they come."""
    settled: list[Outcome] = []

    def jobs() -> Iterator[tuple[str, Job]]:
        for item in plan:
            if isinstance(item, Outcome):
                settled.append(item)
            else:
                yield item

    # A few jobs are enough to size the cluster, and it works on them while the other headers are read.
    pending = jobs()
    first = list(itertools.islice(pending, workers or thread_count()))
    if not first:
        yield len(settled), iter(settled)
        return
    count, paths = 0, []
    unfinished: set[distributed.Future] = set()  # Dask drops a task to which nothing refers.
    finished: queue.SimpleQueue[Outcome] = queue.SimpleQueue()

    def collect(name: str, future: distributed.Future) -> None:
        finished.put(_outcome(future, name))
        # Otherwise Dask would run the task again if the worker that holds its outcome died.
        future.release()
        unfinished.discard(future)

    try:
        with connect([job for _, job in first], scheduler, workers) as client:
            for name, job in itertools.chain(first, pending):
                unfinished.add(future := client.submit(_fuse, name, job, pure=False))
                future.add_done_callback(functools.partial(collect, name))
                count += 1
                paths += job.paths
            outcomes = (finished.get() for _ in range(count))
            yield len(settled) + count, itertools.chain(settled, outcomes)
    finally:
        remove_drafts(paths)  # A killed worker cannot remove its own.


def _fuse(name: str, job: Job) -> Outcome:
    if not os.environ.get("MFIF_NUM_THREADS"):  # A worker of the user's runs one task on each of its cores.
        os.environ["MFIF_NUM_THREADS"] = "1"
        thread_count.cache_clear()
    start, corrections = time.perf_counter(), ""
    try:
        job.output.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(left := resumed(name, job), Job):  # A worker may have died just after writing.
            with dask.config.set(scheduler="threads"):  # Tiles are computed within this task.
                corrections = summary(left.run().report)
        elif left.status == "failed":
            return left
    except Exception as error:
        return Outcome(name, "failed", " ".join(str(error).split()) or type(error).__name__)
    return Outcome(name, "fused", corrections, round(time.perf_counter() - start, 3))


def _outcome(future: distributed.Future, name: str) -> Outcome:
    try:
        return future.result()
    except distributed.KilledWorker:
        return Outcome(name, "failed", "every worker that tried it died; if memory ran out, lower --workers")
    except (Exception, asyncio.CancelledError) as error:
        return Outcome(name, "failed", f"the cluster could not run it: {error!r}")


def write_summary(
    folder: Path, outcomes: Iterable[Outcome], options: Mapping[str, object]
) -> collections.Counter[str]:
    """Write every stack's outcome to the output folder, and return how many have each status."""
    stacks = [outcome._asdict() for outcome in sorted(outcomes, key=lambda o: natural_key(o.name))]
    counts = collections.Counter(stack["status"] for stack in stacks)
    summary = {"format": 1, "mfif": mfif.__version__, "options": options, "counts": counts, "stacks": stacks}
    folder.mkdir(parents=True, exist_ok=True)
    with atomic_write(folder / SUMMARY) as draft:
        draft.write_text(json.dumps(summary, indent=1, default=str) + "\n")
    return counts
