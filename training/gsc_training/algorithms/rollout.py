"""Run an actor in the environment and record the transitions."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from gsc_training.models.networks import Actor
from gsc_training.task.locomotion_env import LocomotionEnv
from gsc_training.task.reward import RewardTerms
from gsc_training.task.tensors import EnvTensors


@dataclass
class Rollout:
    """Holds recorded transitions; tensors have the shape (steps, num_envs, ...) unless noted."""

    observations: Tensor
    privileged_observations: Tensor  # (steps + 1, num_envs, ...), including the final state
    episode_starts: Tensor  # (steps + 1, num_envs): true at the first step of an episode
    hidden_state: Tensor  # (num_envs, hidden_state_size), before the first step
    action_means: Tensor
    actions: Tensor
    rewards: Tensor
    timeouts: Tensor
    reward_terms: dict[str, float]  # mean of each term, per second
    num_envs_by_terrain: list[int] = field(default_factory=list)  # in environment order


class RolloutCollector:
    """Collects rollouts, keeping the hidden state of `actor` on its device between them."""

    def __init__(self, env: LocomotionEnv, actor: Actor) -> None:
        self.env, self._actor, self._tensors = env, actor, EnvTensors(env)
        device = self._device = next(actor.parameters()).device
        self._hidden_state = torch.zeros(
            len(env.observation), actor.hidden_state_size, device=device
        )
        self._episode_starts = torch.ones(len(env.observation), dtype=torch.bool, device=device)

    @torch.no_grad()
    def collect_rollout(self, step_count: int, action_std: Tensor | None = None) -> Rollout:
        """Record `step_count` steps, adding Gaussian noise of `action_std` to actions if given."""
        tensors, num_envs, device = self._tensors, len(self._episode_starts), self._device
        zeros = functools.partial(torch.zeros, device=device)
        action_shape = (step_count, num_envs, self.env.sizes.action)
        # Sample on the CPU, because checkpoints store only the CPU generator's state.
        if action_std is None:
            action_noise = zeros(action_shape)
        else:
            action_noise = torch.randn(action_shape).to(device) * action_std
        rollout = Rollout(
            observations=zeros(step_count, *tensors.observation.shape),
            privileged_observations=zeros(step_count + 1, *tensors.privileged.shape),
            episode_starts=zeros(step_count + 1, num_envs, dtype=torch.bool),
            hidden_state=self._hidden_state,
            action_means=zeros(action_shape),
            actions=action_noise,
            rewards=zeros(step_count, num_envs),
            timeouts=zeros(step_count, num_envs, dtype=torch.bool),
            reward_terms={},
            num_envs_by_terrain=self.env.num_envs_by_terrain,
        )
        inputs = (
            rollout.privileged_observations if self._actor.is_privileged else rollout.observations
        )
        reward_term_sums = torch.zeros_like(tensors.terms)
        rollout.privileged_observations[0].copy_(tensors.privileged)
        rollout.episode_starts[0] = self._episode_starts
        with _limit_torch_threads():
            for step in range(step_count):
                rollout.observations[step].copy_(tensors.observation)
                step_slice = slice(step, step + 1)
                action_means, self._hidden_state = self._actor(
                    inputs[step_slice], rollout.episode_starts[step_slice], self._hidden_state
                )
                rollout.action_means[step_slice] = action_means
                rollout.actions[step_slice] += action_means
                tensors.step(rollout.actions[step])
                rollout.privileged_observations[step + 1].copy_(tensors.privileged)
                rollout.episode_starts[step + 1].copy_(tensors.done)
                rollout.rewards[step].copy_(tensors.reward)
                rollout.timeouts[step].copy_(tensors.timed_out)
                reward_term_sums += tensors.terms
        self._episode_starts = rollout.episode_starts[-1].clone()
        term_names = RewardTerms.dtype().names or ()
        rollout.reward_terms = dict(
            zip(term_names, (reward_term_sums.mean(0) / step_count).tolist(), strict=True)
        )
        return rollout

    @torch.no_grad()
    def step_without_noise(self) -> None:
        """Step the environment once with the actor's action means, without recording."""
        tensors = self._tensors
        inputs = tensors.privileged if self._actor.is_privileged else tensors.observation
        inputs = inputs.to(self._device)
        action_means, self._hidden_state = self._actor(
            inputs[None], self._episode_starts[None], self._hidden_state
        )
        tensors.step(action_means[0])
        self._episode_starts.copy_(tensors.done)

    def state_dict(self) -> dict[str, Any]:
        hidden_state, episode_starts = self._hidden_state.cpu(), self._episode_starts.cpu()
        return {"task": self.env.state_dict(), "memory": hidden_state, "starts": episode_starts}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.env.load_state_dict(state["task"])
        self._hidden_state, self._episode_starts = (
            state[name].to(self._device) for name in ("memory", "starts")
        )


@contextmanager
def _limit_torch_threads() -> Iterator[None]:
    """Limit torch to one thread, as idle threads busy-wait on the cores that physics needs."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)
