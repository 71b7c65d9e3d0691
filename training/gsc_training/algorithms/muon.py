"""Implement the Muon optimiser, which updates each weight matrix by its orthogonalised momentum.

A few directions dominate a gradient; orthogonalisation gives the others the same step size.
torch.optim.Muon computes in bfloat16, which most CPUs emulate, and does not accept biases.
"""

from typing import Any

import torch
from torch import Tensor

_BETA_1, _BETA_2 = 0.9, 0.999
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)  # Keller Jordan's; maximal slope at zero
_NEWTON_SCHULZ_ITERATIONS = 5
_STEP_RMS = 0.2  # close to Adam's, so that learning rates are comparable


def orthogonalize(matrix: Tensor) -> Tensor:
    """Return `matrix` with its non-negligible singular values mapped to about 1 (Newton-Schulz)."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize(matrix.T).T
    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    x: Tensor = matrix / (matrix.norm() + 1e-12)
    for _ in range(_NEWTON_SCHULZ_ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.Optimizer):
    """Applies the Muon update to weight matrices and the Adam update to vectors."""

    def __init__(self, param_groups: list[dict[str, Any]]) -> None:
        super().__init__(param_groups, {})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                direction = self._compute_direction(weight, weight.grad)
                if isinstance(group["lr"], Tensor):  # `alpha` would copy it to the host
                    weight.addcmul_(direction, group["lr"], value=-1.0)
                else:
                    weight.sub_(direction, alpha=group["lr"])

    def _compute_direction(self, weight: Tensor, gradient: Tensor) -> Tensor:
        state = self.state[weight]
        if not state:
            state.update(steps=0, mean=torch.zeros_like(weight), square=torch.zeros_like(weight))
        first_moment = state["mean"].lerp_(gradient, 1 - _BETA_1)
        if weight.ndim == 2 and len(weight) > 1:
            return orthogonalize(first_moment) * float(_STEP_RMS * max(weight.shape) ** 0.5)
        state["steps"] += 1
        second_moment = state["square"].lerp_(gradient.square(), 1 - _BETA_2)
        gradient_rms = (second_moment / (1 - _BETA_2 ** state["steps"])).sqrt()
        direction: Tensor = first_moment / (1 - _BETA_1 ** state["steps"]) / (gradient_rms + 1e-8)
        return direction
