"""ONNX's protobuf classes, without the rest of its package. This is the one use of ONNX's private layout.

``import onnx`` would add a tenth of a second to every `mfif fuse`.
"""

import importlib.machinery
import importlib.util
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = ["GraphProto", "ModelProto", "NodeProto", "TensorProto", "ValueInfoProto"]


def _generated_module() -> ModuleType:
    package = importlib.util.find_spec("onnx")
    spec = package and importlib.machinery.PathFinder.find_spec(
        "onnx_ml_pb2", package.submodule_search_locations
    )
    if not (spec and spec.loader):
        raise ImportError("onnx is missing, or has moved its module onnx_ml_pb2; reinstall mfif")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if TYPE_CHECKING:
    from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto
else:
    GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto = map(
        vars(_generated_module()).get, __all__
    )
