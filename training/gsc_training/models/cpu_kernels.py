"""Compute ELU and the elementwise parts of a GRU step on a CPU, in one pass over the data.

Every value and constant is a float32, and no kernel calls libm, so that LLVM vectorises the loops.
Gates have the shape (num_envs, 3, hidden_state_size), in torch's order: reset, update, new.
"""

import math

import numpy as np

from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import Floats32

_ZERO, _ONE, _TWO = np.float32(0.0), np.float32(1.0), np.float32(2.0)
_MAX_EXPONENT = np.float32(30.0)  # beyond it, activations round to their limits
_LOG2_E, _LN_2 = np.float32(math.log2(math.e)), np.float32(math.log(2.0))
# Adding this rounds to an integer n, and leaves the biased exponent of 2^n in the lowest bits.
_ROUNDING_OFFSET = np.float32(1.5 * 2**23 + 127)
_MANTISSA_BITS = 23
_C6, _C5, _C4, _C3, _C2 = (np.float32(1 / math.factorial(order)) for order in range(6, 1, -1))


@kernel
def _compute_exp(x: np.float32) -> np.float32:
    """Return exp(`x`) as 2^n times a Taylor polynomial, with `x` clipped to `_MAX_EXPONENT`."""
    if abs(x) > _MAX_EXPONENT:  # false for NaN, which therefore propagates
        x = np.copysign(_MAX_EXPONENT, x)
    shifted = np.float32(x * _LOG2_E + _ROUNDING_OFFSET)
    r = x - (shifted - _ROUNDING_OFFSET) * _LN_2
    r2 = r * r  # Estrin's scheme has a lower latency than Horner's
    polynomial = _ONE + r + r2 * (_C2 + _C3 * r) + r2 * r2 * (_C4 + _C5 * r + _C6 * r2)
    return np.float32(
        polynomial * np.int32(shifted.view(np.int32) << _MANTISSA_BITS).view(np.float32)
    )


@kernel
def _compute_sigmoid(x: np.float32) -> np.float32:
    return _ONE / (_ONE + _compute_exp(-x))


@kernel
def apply_elu(values: Floats32) -> None:
    for i in range(len(values)):
        x = values[i]
        values[i] = x if x > _ZERO else _compute_exp(x) - _ONE


@kernel
def advance_gru(
    input_gates: Floats32, gates: Floats32, previous: Floats32, new: Floats32, output: Floats32
) -> None:
    """Write the candidate state to `new` and the next hidden state to `output`.

    `gates` holds the projection of `previous`; its reset and update gates are activated in place.
    """
    num_envs, size = previous.shape
    for i in range(num_envs):
        for gate in range(2):
            for j in range(size):
                gates[i, gate, j] = _compute_sigmoid(input_gates[i, gate, j] + gates[i, gate, j])
        for j in range(size):
            x = input_gates[i, 2, j] + gates[i, 0, j] * gates[i, 2, j]
            new[i, j] = _TWO * _compute_sigmoid(_TWO * x) - _ONE  # tanh
        for j in range(size):
            output[i, j] = new[i, j] + gates[i, 1, j] * (previous[i, j] - new[i, j])


@kernel
def backpropagate_gru(
    gradient: Floats32,
    previous: Floats32,
    new: Floats32,
    gates: Floats32,
    input_gate_gradient: Floats32,
    gate_gradient: Floats32,
) -> None:
    """Write the gradients of both gate projections of `advance_gru`.

    `gradient` holds that of `output`, and is replaced by the part that reaches `previous` directly.
    """
    num_envs, size = previous.shape
    for i in range(num_envs):
        for j in range(size):
            new_gradient = gradient[i, j] * (_ONE - gates[i, 1, j])
            input_gate_gradient[i, 2, j] = new_gradient * (_ONE - new[i, j] * new[i, j])
        for j in range(size):
            gradient[i, j] *= gates[i, 1, j]
            gate_gradient[i, 2, j] = input_gate_gradient[i, 2, j] * gates[i, 0, j]
        for j in range(size):
            reset_gradient = gate_gradient[i, 2, j] * gates[i, 2, j] * (_ONE - gates[i, 0, j])
            input_gate_gradient[i, 0, j] = gate_gradient[i, 0, j] = reset_gradient
        for j in range(size):
            update_gradient = (
                gradient[i, j] * (previous[i, j] - new[i, j]) * (_ONE - gates[i, 1, j])
            )
            input_gate_gradient[i, 1, j] = gate_gradient[i, 1, j] = update_gradient
