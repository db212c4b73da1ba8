"""The Muon optimizer, for convolutions. PyTorch's own takes only matrices."""

from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM = 0.95
DECAY = 0.03
POLYNOMIAL = (3.4445, -4.775, 2.0315)  # of the Newton-Schulz step, as in torch.optim.Muon


def orthogonalized(matrix: Tensor) -> Tensor:
    """The matrix with all its singular values near 1."""
    a, b, c = POLYNOMIAL
    matrix = (matrix / (matrix.norm() + 1e-7)).bfloat16()
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = a * matrix + (b * gram + c * gram @ gram) @ matrix
    return matrix.float()


class Muon:
    def __init__(self, kernels: Iterable[Tensor]) -> None:
        self.kernels = [(kernel, torch.zeros_like(kernel)) for kernel in kernels]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for kernel, velocity in self.kernels:
            assert kernel.grad is not None
            velocity.lerp_(kernel.grad, 1 - MOMENTUM)
            direction = orthogonalized(kernel.grad.lerp(velocity, MOMENTUM).flatten(1))
            kernel.mul_(1 - rate * DECAY).sub_(direction.view(kernel.shape), alpha=rate)
