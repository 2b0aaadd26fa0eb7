"""Training both networks in PyTorch, from simulated scenes to ONNX files. It needs the `train` extra."""

import importlib.util

if importlib.util.find_spec("torch") is None:
    raise ImportError("training and synthesis need PyTorch; install mfif with its train extra")
