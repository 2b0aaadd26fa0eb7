"""Every GPU test, then every GPU benchmark, as one short table: ``python -m tests.benchmarks.gpu``."""

import collections
import sys

import numpy as np
import pytest
import skimage.data
import skimage.transform

import mfif
from mfif.kernels.cuda.runtime.backend import Gpu
from mfif.kernels.devices import choose_backend
from tests.benchmarks.timing import race
from tests.models.pinned import has_cuda_provider


def uploader():
    """Prefer a library that recycles its memory, as users' arrays come from one."""
    try:
        import cupy
    except ImportError:
        from numba import cuda

        return cuda.to_device
    return cupy.asarray


def kernel_times(gpu, work, repeats=20):
    """Return each kernel's mean time, and the bytes of the distinct arrays that it is given.

    Each launch is repeated between two events, so the time to launch it is hidden.
    """
    launch, found = Gpu.launch, collections.defaultdict(list)

    def timed(self, kernel, blocks, threads, *args):
        start, stop = gpu.cuda.event(), gpu.cuda.event()
        blocker()
        start.record(self.stream)
        for _ in range(repeats):
            launch(self, kernel, blocks, threads, *args)
        stop.record(self.stream)
        stop.synchronize()
        name = kernel.py_func.__module__.rpartition(".")[2] + "." + kernel.py_func.__name__.lstrip("_")
        sizes = [x.size * x.dtype.itemsize for x in args if hasattr(x, "__cuda_ndarray__")]
        found[name].append((start.elapsed_time(stop) / repeats / 1e3, TRAFFIC.get(name, sum)(sizes)))

    ballast = gpu.empty((2, 2**28))

    def blocker():
        for _ in range(8):
            ballast[0].copy_to_device(ballast[1], stream=gpu.stream)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Gpu, "launch", timed)
        work()
    return {name: (len(runs), *np.mean(runs, axis=0)) for name, runs in found.items()}


# The least bytes that a kernel must move, where that is not the sum of its arrays' sizes
TRAFFIC = {
    "scan.gather": lambda sizes: 2 * sizes[1],
    "weights.weights": lambda sizes: sizes[0] + sizes[2],
    "recursive.visit": lambda sizes: (7 * sizes[0] + 6 * sizes[1] + 6 * sizes[2] + 6 * 0.7 * sizes[3]) / 7,
    "recursive.connect": lambda sizes: 0.7 * sizes[0],
}


def copy_bandwidth(gpu):
    source, target = gpu.empty((2**28,)), gpu.empty((2**28,))
    (seconds,) = race(
        lambda: (target.copy_to_device(source, stream=gpu.stream), gpu.stream.synchronize()), seconds=0.2
    )
    return 2 * source.size * 4 / seconds


def benchmarks():
    upload = uploader()
    photo = skimage.transform.resize(skimage.data.astronaut() / np.float32(255), (2160, 3840), order=1)
    image = upload(np.ascontiguousarray(photo))
    gpu = choose_backend(None, image)
    bandwidth = copy_bandwidth(gpu)
    print(f"\n{gpu.cuda.get_current_device().name}: copies {bandwidth / 1e12:.2f} TB/s")
    filters = {
        "domain_transform": lambda x: mfif.filters.domain_transform(x, 60, 0.4),
        "edge_aware": lambda x: mfif.filters.edge_aware(x, 60, 0.4),
        "guided": lambda x: mfif.filters.guided(x, 8, 0.01),
    }
    for name, function in filters.items():
        (seconds,) = race(lambda function=function: (function(image), gpu.cuda.synchronize()))
        error = abs(gpu.to_host(gpu.view(function(image))) - function(photo)).max()
        print(f"{name + ', 3840×2160 RGB float32':<44}{seconds * 1e3:6.2f} ms, within {error:.0e} of the CPU")
        if name != "edge_aware":
            report(kernel_times(gpu, lambda function=function: function(image)), bandwidth)

    if has_cuda_provider():
        pair = [
            upload((photo[:520, :520] * 255).astype(np.uint8)),
            upload((photo[1:521, :520] * 255).astype(np.uint8)),
        ]
        (seconds,) = race(lambda: (mfif.fuse(pair, align=False), gpu.cuda.synchronize()))
        print(f"{'fuse, a 520×520 RGB pair':<44}{seconds * 1e3:6.2f} ms")
    else:
        print("fuse: not timed, since ONNX Runtime's CUDA provider does not load")


def report(kernels, bandwidth):
    for name, (count, seconds, size) in kernels.items():
        print(
            f"    {name:<34}{count:>3} × {seconds * 1e6:6.0f} µs, {size / seconds / bandwidth:4.0%} of a copy"
        )


if __name__ == "__main__":
    choose_backend("cuda", None)  # Without a GPU, say so and stop.
    status = pytest.main(["-q", "-m", "cuda", "--tb=short"])
    benchmarks()
    sys.exit(status)
