"""Muon (Jordan et al. 2024) for the wide convolutions, and Adam for the rest."""

from typing import TypedDict

import torch
from torch import Tensor, nn


class OptimiserState(TypedDict):
    """Adam's state for each of its parameters, and Muon's momentum."""

    adam: dict[int, dict[str, Tensor]]
    momentum: Tensor


class Optimiser:
    """Steps along orthogonalised momentum. All layers form one padded batch, and a CUDA graph can hold it."""

    def __init__(self, network: nn.Module) -> None:
        self.parameters = list(network.parameters())
        self.matrices = [p for p in self.parameters if p.ndim == 4 and len(p) >= 8]
        rest = [p for p in self.parameters if p.ndim < 4 or len(p) < 8]
        device, on_gpu = rest[0].device, rest[0].is_cuda
        self.rate, self.adam_rate = torch.zeros((), device=device), torch.zeros((), device=device)
        self.adam = torch.optim.Adam(rest, self.adam_rate, (0.9, 0.98), fused=True, capturable=on_gpu)
        shape = len(self.matrices), max(map(len, self.matrices)), max(p[0].numel() for p in self.matrices)
        self.momentum = torch.zeros(shape, device=device)

    def set_rate(self, rate: float) -> None:
        self.rate.fill_(rate)
        self.adam.param_groups[0]["lr"].fill_(rate / 4)

    def _corners(self, batch: Tensor) -> list[Tensor]:
        pairs = zip(batch, self.matrices, strict=True)
        return [padded[: len(p), : p[0].numel()].view(p.shape) for padded, p in pairs]

    @torch.no_grad()
    def step(self) -> None:
        nn.utils.clip_grad_norm_(self.parameters, 1.0)
        self.adam.step()
        gradient = torch.zeros_like(self.momentum)
        for corner, matrix in zip(self._corners(gradient), self.matrices, strict=True):
            if matrix.grad is not None:
                corner.copy_(matrix.grad)
        update = gradient.lerp(self.momentum.lerp_(gradient, 0.05), 0.95)
        update /= update.norm(dim=(1, 2), keepdim=True) + 1e-12
        for _ in range(5):  # Newton–Schulz steps bring every singular value near 1.
            gram = update @ update.mT
            polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
            update = torch.baddbmm(update, polynomial, update, beta=3.4445)
        keep = 1 - 0.06 * self.rate
        for corner, matrix in zip(self._corners(update * self.rate), self.matrices, strict=True):
            matrix.mul_(keep).sub_(corner)

    def state_dict(self) -> OptimiserState:
        return {"adam": self.adam.state_dict()["state"], "momentum": self.momentum}

    def load_state_dict(self, state: OptimiserState) -> None:
        self.adam.load_state_dict(self.adam.state_dict() | {"state": state["adam"]})
        self.momentum.copy_(state["momentum"])
