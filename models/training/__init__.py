"""Training Y-Net in PyTorch, from simulated scenes to the ONNX file. It needs the `train` extra."""

import importlib.util

if importlib.util.find_spec("torch") is None:
    raise ImportError("training and synthesis need PyTorch; install mfif with its train extra")
