"""Define the teacher, student and critic networks (section 2.3.2).

Sequences have the shape (steps, num_envs, features). `episode_starts` is (steps, num_envs) and
marks the first step of each episode, before which a recurrent network resets its hidden state.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from gsc_training.models.cpu_kernels import apply_elu
from gsc_training.models.gru import run_gru
from gsc_training.task.sizes import PAPER_SIZES, NetworkSizes


class _EluInPlace(torch.autograd.Function):
    """Computes ELU in place with exp; torch's expm1 costs as much as the linear layer on a CPU."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        if x.is_cpu and x.dtype == torch.float32:
            apply_elu(x.detach().view(-1).numpy())
        else:
            torch.maximum(x, x.clamp(max=0.0).exp_().sub_(1.0), out=x)
        ctx.mark_dirty(x)
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        return torch.ops.aten.elu_backward(gradient, 1.0, 1.0, 1.0, True, *ctx.saved_tensors)


def _apply_elu(x: Tensor) -> Tensor:
    result: Tensor = _EluInPlace.apply(x)
    return result


class Mlp(nn.Module):
    """Applies linear layers with ELU activations between them."""

    def __init__(self, layer_sizes: Sequence[int]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Linear(fan_in, fan_out) for fan_in, fan_out in pairwise(layer_sizes)
        )

    def forward(self, inputs: Tensor) -> Tensor:
        *hidden_layers, output_layer = self.layers
        x = inputs.flatten(0, -2)
        for layer in hidden_layers:
            x = _apply_elu(layer(x))
        outputs: Tensor = output_layer(x).unflatten(0, inputs.shape[:-1])
        return outputs


class Teacher(nn.Module):
    """Maps privileged observations to action means with a feed-forward network."""

    is_privileged = True
    hidden_state_size = 0

    def __init__(self, hidden_sizes: Sequence[int], sizes: NetworkSizes = PAPER_SIZES) -> None:
        super().__init__()
        self.sizes = sizes
        self.mlp = Mlp([sizes.teacher, *hidden_sizes, sizes.action])

    def compute_action_means(self, privileged_observations: Tensor) -> Tensor:
        action_means: Tensor = self.mlp(privileged_observations[..., : self.sizes.teacher])
        return action_means

    def forward(
        self, inputs: Tensor, episode_starts: Tensor, hidden_state: Tensor
    ) -> tuple[Tensor, Tensor]:
        return self.compute_action_means(inputs), hidden_state


class Student(nn.Module):
    """Maps onboard observations to action means with an encoder, an optional GRU and an MLP."""

    is_privileged = False

    def __init__(
        self,
        encoder_size: int,
        hidden_state_size: int,
        head_sizes: Sequence[int],
        sizes: NetworkSizes = PAPER_SIZES,
        *,
        bypass: bool = False,
    ) -> None:
        super().__init__()
        self.sizes = sizes
        self.hidden_state_size = hidden_state_size
        self.bypass = bypass or not hidden_state_size
        self.encoder = nn.Linear(sizes.student, encoder_size)
        self.gru = nn.GRU(encoder_size, hidden_state_size) if hidden_state_size else None
        self.head = Mlp([hidden_state_size + self.bypass * encoder_size, *head_sizes, sizes.action])

    def forward(
        self, inputs: Tensor, episode_starts: Tensor, hidden_state: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the action means and the final (num_envs, hidden_state_size) hidden state."""
        features = _apply_elu(self.encoder(inputs.flatten(0, 1))).view(*inputs.shape[:2], -1)
        if self.gru is None:
            return self.head(features), hidden_state
        head_input, hidden_state = run_gru(self.gru, features, episode_starts, hidden_state)
        if self.bypass:
            head_input = torch.cat([head_input, features], -1)
        return self.head(head_input), hidden_state


type Actor = Teacher | Student


class ActorCritic(nn.Module):
    """Combines a Gaussian policy around the output of `actor` with a privileged critic."""

    def __init__(
        self,
        actor: Actor,
        critic_hidden_sizes: Sequence[int],
        action_std: float = 1.0,
        *,
        learn_std: bool = False,
    ) -> None:
        super().__init__()
        self.actor = actor
        self.critic = Mlp([actor.sizes.critic, *critic_hidden_sizes, 1])
        self.log_std = nn.Parameter(
            torch.full((actor.sizes.action,), math.log(action_std)), learn_std
        )

    def get_policy_parameters(self) -> list[nn.Parameter]:
        return [param for param in (*self.actor.parameters(), self.log_std) if param.requires_grad]


def compute_log_probability(actions: Tensor, action_means: Tensor, log_std: Tensor) -> Tensor:
    """Return the diagonal Gaussian log density of `actions`, without its additive constant."""
    return -0.5 * ((actions - action_means) / log_std.exp()).square().sum(-1) - log_std.sum()
