"""From a restoration network to its ONNX file, and back to one that can be trained further."""

from pathlib import Path

import torch
from torch import nn

from mfif.kernels.fusion.restoration import INPUT_PLANES
from mfif.models.graph import STRIDE
from mfif.models.nn import export
from mfif.models.training.restorer import Restorer
from mfif.models.training.ynet_file import stored_convolutions


def save_restorer(network: Restorer, path: Path) -> None:
    """Write the file that both mfif and stock ONNX Runtime run."""
    example = [torch.zeros(1, INPUT_PLANES, STRIDE, STRIDE)]
    plain = Restorer()  # In the usual memory format, on the CPU
    plain.load_state_dict(network.state_dict())
    export(plain, example, path, inputs=["planes"], outputs=["change"], padded=True)


@torch.no_grad()
def load_restorer(path: Path) -> Restorer:
    """Return the network that the ONNX file holds."""
    network = Restorer()
    decoder = [layer for pair in zip(network.up[::-1], network.decoder[::-1], strict=True) for layer in pair]
    layers = [m for part in (network.encoder, *decoder, network.head) for m in part.modules()]
    try:
        stored = stored_convolutions(path)
        for conv, (weight, bias) in zip((m for m in layers if isinstance(m, nn.Conv2d)), stored, strict=True):
            conv.weight.copy_(weight / network.gains if conv is network.head else weight)
            if conv.bias is not None and bias is not None:
                conv.bias.copy_(bias)
    except (KeyError, RuntimeError, ValueError) as error:
        raise ValueError(
            f"{path} is not a restoration model; pass a file that `mfif train --network restoration` wrote"
        ) from error
    return network
