"""Run a GRU over sequences whose hidden states reset to zero where an episode starts."""

from typing import Any

import torch
from torch import Tensor, nn

from gsc_core.jit.records import Floats32
from gsc_training.models.cpu_kernels import advance_gru, backpropagate_gru


def run_gru(
    gru: nn.GRU, features: Tensor, episode_starts: Tensor, hidden_state: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the hidden state after each step, and after the last one."""
    input_weight, hidden_weight, input_bias, hidden_bias = weights = list(gru.parameters())
    starts = episode_starts[..., None]
    if features.is_cpu:
        input_gates = nn.functional.linear(features, input_weight, input_bias).float()
        outputs = _CpuRecurrence.apply(
            input_gates, starts, hidden_state, hidden_weight, hidden_bias
        )
        return outputs, outputs[-1]
    hidden_states = []
    for step_features, step_starts in zip(features, starts, strict=True):
        hidden_state = torch.gru_cell(
            step_features, hidden_state.masked_fill(step_starts, 0.0), *weights
        )
        hidden_states.append(hidden_state)
    return torch.stack(hidden_states), hidden_state


class _CpuRecurrence(torch.autograd.Function):
    """Computes the recurrence with one matrix product and one kernel for each step.

    torch's GRU cannot reset within a sequence, and on a CPU it has no fused cell.
    """

    @staticmethod
    def forward(
        ctx: Any,
        input_gates: Tensor,
        starts: Tensor,
        hidden_state: Tensor,
        weight: Tensor,
        bias: Tensor,
    ) -> Tensor:
        mask, gates = (~starts).float(), torch.empty_like(input_gates)
        previous, new, outputs = (
            hidden_state.new_empty(len(gates), *hidden_state.shape) for _ in range(3)
        )
        arrays = (
            *map(_view_gates, (input_gates, gates)),
            *map(_view_array, (previous, new, outputs)),
        )
        for step in range(len(gates)):
            torch.mul(hidden_state, mask[step], out=previous[step])
            torch.addmm(bias, previous[step], weight.T, out=gates[step])
            advance_gru(*(array[step] for array in arrays))
            hidden_state = outputs[step]
        ctx.save_for_backward(mask, gates, previous, new, weight)
        return outputs

    @staticmethod
    def backward(ctx: Any, output_gradient: Tensor) -> Any:
        mask, gates, previous, new, weight = ctx.saved_tensors
        input_gate_gradient, gate_gradient = torch.empty_like(gates), torch.empty_like(gates)
        gradient = torch.zeros_like(previous[0])
        arrays = (
            *map(_view_array, (previous, new)),
            *map(_view_gates, (gates, input_gate_gradient, gate_gradient)),
        )
        for step in reversed(range(len(gates))):
            gradient += output_gradient[step]
            backpropagate_gru(_view_array(gradient), *(array[step] for array in arrays))
            gradient.addmm_(gate_gradient[step], weight).mul_(mask[step])
        rows = gate_gradient.flatten(0, 1)
        return input_gate_gradient, None, gradient, rows.T @ previous.flatten(0, 1), rows.sum(0)


def _view_array(tensor: Tensor) -> Floats32:
    return tensor.detach().numpy()


def _view_gates(gates: Tensor) -> Floats32:
    return _view_array(torch.unflatten(gates, -1, (3, -1)))
