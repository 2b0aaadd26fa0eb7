"""`mfif info`."""

import importlib.metadata
import platform
from typing import TYPE_CHECKING

import click

import mfif

if TYPE_CHECKING:
    from mfif.kernels.runtime.arrays import Array

PACKAGES = "numpy", "numba", "onnxruntime", "onnxruntime-gpu", "numba-cuda", "torch", "dask", "rawpy"
EXTRA = 'install the cuda extra: pip install ".[cuda]" in the source folder'
LEAST_CAPABILITY = 7, 5  # Of ONNX Runtime's CUDA kernels, and of CUDA 13
TIED_SHARE = 0.01  # Of the values, at most, lie where rounding can tip a decision.


def installed() -> dict[str, str]:
    """Return the versions of those `PACKAGES` that are there."""
    found = {name: next(iter(importlib.metadata.distributions(name=name)), None) for name in PACKAGES}
    return {name: distribution.version for name, distribution in found.items() if distribution}


def conflicts(versions: dict[str, str]) -> list[str]:
    """Return a remedy for each known conflict among installed packages."""
    found = []
    if "onnxruntime" in versions and "onnxruntime-gpu" in versions:
        found.append(
            "Both ONNX Runtime wheels are installed, and they overwrite each other's files: "
            "pip uninstall onnxruntime onnxruntime-gpu, then pip install onnxruntime-gpu"
        )
    if "numba-cuda" in versions and tuple(map(int, versions["numpy"].split(".")[:2])) >= (2, 5):
        found.append('numba-cuda cannot compile under NumPy 2.5 or later: pip install "numpy<2.5"')
    return found


def trial_fusion(device: str) -> tuple["Array", "Array"]:
    """Return a small pair of frames fused on `device`, and on the CPU."""
    import numpy as np

    sharp = np.random.default_rng(0).integers(0, 256, (32, 48, 3), np.uint8)
    frames = np.stack([sharp, sharp])
    frames[0, :, :24] = frames[1, :, 24:] = 128
    return mfif.fuse(frames, align=False, device=device), mfif.fuse(frames, align=False, device="cpu")


def gpu_obstacle(capability: tuple[int, int], versions: dict[str, str]) -> str | None:
    """Fuse on the GPU, and return the remedy if that fails. cuDNN loads only at the first convolution."""
    if "onnxruntime-gpu" not in versions:
        return (
            "This ONNX Runtime has no CUDA provider: pip uninstall onnxruntime, then "
            'pip install "onnxruntime-gpu[cuda,cudnn]"'
        )
    try:
        ours, expected = trial_fusion("cuda")
    except MemoryError:
        return "The GPU's memory is full; nvidia-smi lists the programs that hold it"
    except Exception as error:  # The driver, the compiler and ONNX Runtime each have their own classes.
        reason = f"A trial fusion on the GPU failed ({' '.join(str(error).split())[:300]})."
        if capability < LEAST_CAPABILITY:
            have, need = ("{}.{}".format(*pair) for pair in (capability, LEAST_CAPABILITY))
            return f"{reason} This GPU has compute capability {have}, and {need} is needed: use --device cpu"
        return f"{reason} cuDNN, cuBLAS or another library is probably missing: {EXTRA}"
    if (abs(ours.astype(int) - expected) > 1).mean() > TIED_SHARE:
        return "A trial fusion on the GPU differs from the CPU's: use --device cpu, and report this output"
    return None


def probe_gpu(versions: dict[str, str]) -> tuple[str, str, list[str]]:
    """Return the GPU's name, the provider that really runs Y-Net, and what stands in the way of CUDA."""
    from mfif.kernels.runtime.backend import CPU
    from mfif.models.runtime import YNET
    from mfif.models.sessions import CudaProvider, Provider, load

    load(YNET, Provider(CPU))
    if "numba-cuda" not in versions:
        return "not looked for", Provider.name, [f"To use an NVIDIA GPU, {EXTRA}"]
    from mfif.kernels.cuda.runtime.jit import SIMULATED, cuda

    if SIMULATED:
        return "Numba's simulator", Provider.name, []
    if not cuda.is_available():
        remedy = "No NVIDIA GPU answers. CUDA 13 needs driver 580 or later; check nvidia-smi"
        return "none", Provider.name, [remedy]
    gpu = cuda.get_current_device()
    name = gpu.name.decode() if isinstance(gpu.name, bytes) else gpu.name
    if conflicts(versions):
        return name, Provider.name, []
    if obstacle := gpu_obstacle(tuple(gpu.compute_capability), versions):
        return name, Provider.name, [obstacle]
    return name, f"{CudaProvider.name}; a trial fusion agrees with the CPU's", []


@click.command()
def command() -> None:
    """Report versions, the GPU, the provider that runs Y-Net, and the remedy for each known conflict."""
    from mfif.kernels.runtime.threads import thread_count

    versions = installed()
    gpu, provider, obstacles = probe_gpu(versions)
    facts = {"mfif": mfif.__version__, "python": platform.python_version()}
    facts |= {name: versions.get(name, "not installed") for name in PACKAGES}
    facts |= {"threads": str(thread_count()), "GPU": gpu, "provider": provider}
    for name, value in facts.items():
        click.echo(f"{name:<17}{value}")
    for remedy in conflicts(versions) + obstacles:
        click.echo(f"\n{remedy}")
