"""`mfif info`."""

import importlib.metadata
import platform

import click

import mfif

PACKAGES = "numpy", "numba", "onnxruntime", "onnxruntime-gpu", "numba-cuda", "torch", "dask", "rawpy"
EXTRA = 'install the cuda extra: pip install ".[cuda]" in the source folder'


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


def probe_gpu(versions: dict[str, str]) -> tuple[str, str, list[str]]:
    """Return the GPU's name, the provider that really runs Y-Net, and what stands in the way of CUDA."""
    from mfif.kernels.runtime.backend import CPU, choose_backend
    from mfif.models.runtime import YNET
    from mfif.models.sessions import load

    provider = load(YNET, CPU)[1][0].get_providers()[0]
    if "numba-cuda" not in versions:
        return "not looked for", provider, [f"To use an NVIDIA GPU, {EXTRA}"]
    from mfif.kernels.cuda.runtime.jit import SIMULATED, cuda

    if SIMULATED:
        return "Numba's simulator", provider, []
    if not cuda.is_available():
        return (
            "none",
            provider,
            ["No NVIDIA GPU answers. CUDA 13 needs driver 580 or later; check nvidia-smi"],
        )
    name = cuda.get_current_device().name
    name = name.decode() if isinstance(name, bytes) else name
    if conflicts(versions):
        return name, provider, []
    try:
        return name, load(YNET, choose_backend("cuda", None))[1][0].get_providers()[0], []
    except (RuntimeError, ValueError):
        if "onnxruntime-gpu" in versions:
            return name, provider, [f"The CUDA provider lacks cuDNN, cuBLAS or another library: {EXTRA}"]
        return (
            name,
            provider,
            [f"This ONNX Runtime has no CUDA provider: pip uninstall onnxruntime, then {EXTRA}"],
        )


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
