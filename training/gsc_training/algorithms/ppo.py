"""Implement proximal policy optimisation for the teacher and the guided student (Eq. 10)."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.utils import clip_grad_norm_

from gsc_training.algorithms.muon import Muon
from gsc_training.algorithms.rollout import Rollout
from gsc_training.algorithms.symmetry import SymmetryConstraint
from gsc_training.config.recipe import PpoSettings
from gsc_training.models.networks import ActorCritic, compute_log_probability
from gsc_training.resources import distributed

_LEARNING_RATE_FACTOR = 1.5
_MIN_LEARNING_RATE, _MAX_LEARNING_RATE = 1e-5, 1e-2


@dataclass(frozen=True)
class Objective:
    """Defines the actor loss: `policy_weight` * PPO + `guidance_weight` * teacher-action MSE."""

    policy_weight: float = 1.0
    guidance_weight: float = 0.0
    teacher_actions: Tensor | None = None


CRITIC_ONLY = Objective(policy_weight=0.0)


def estimate_advantages(rollout: Rollout, values: Tensor, settings: PpoSettings) -> Tensor:
    """Return the GAE advantages; `values` has a row for each step and one for the final state."""
    masked_discount = settings.discount * ~rollout.episode_starts[1:]
    # A timeout is a truncation, not a termination, so bootstrap from the last state's value.
    bootstrap = settings.discount * rollout.timeouts * values[:-1]
    advantages = rollout.rewards + bootstrap + masked_discount * values[1:] - values[:-1]
    for step in reversed(range(len(advantages) - 1)):
        advantages[step] += settings.gae_lambda * masked_discount[step] * advantages[step + 1]
    return advantages


def _normalize_advantages(advantages: Tensor) -> Tensor:
    """Standardise `advantages` over all ranks, each of which has the same sample count."""
    mean, sample_count = advantages.mean(), advantages.numel() * distributed.get_world_size()
    distributed.average_tensors([mean])
    variance = (advantages - mean).square().mean() * sample_count / (sample_count - 1)
    distributed.average_tensors([variance])
    return (advantages - mean) / (variance.sqrt() + 1e-8)


class Ppo:
    def __init__(
        self, agent: ActorCritic, settings: PpoSettings, symmetry: SymmetryConstraint | None = None
    ) -> None:
        self.agent, self.settings, self._symmetry = agent, settings, symmetry
        param_groups = [
            {"params": agent.get_policy_parameters(), "lr": settings.actor_rate},
            {"params": list(agent.critic.parameters()), "lr": settings.critic_rate},
        ]
        use_muon = settings.optimizer == "muon"
        self.optimizer = (
            Muon(param_groups) if use_muon else torch.optim.Adam(param_groups, fused=True)
        )

    def update(
        self, rollout: Rollout, objective: Objective, lr_scale: float = 1.0
    ) -> dict[str, float]:
        """Run one PPO update on each rank's `rollout`, and return the mean of each loss.

        `lr_scale` scales `target_kl`, or the learning rates if `target_kl` is None.
        """
        if self.settings.target_kl is None:
            base_rates = (self.settings.actor_rate, self.settings.critic_rate)
            for group, learning_rate in zip(self.optimizer.param_groups, base_rates, strict=True):
                group["lr"] = learning_rate * lr_scale
        old_log_std = self.agent.log_std.detach().clone()
        minibatches = list(
            self._split_minibatches(rollout, self._build_samples(rollout, objective))
        )
        # These stay on the device, because reading a value would block until the GPU is idle.
        learning_rates = self._get_learning_rates()
        loss_history: dict[str, list[Tensor]] = defaultdict(list)
        for minibatch in minibatches * self.settings.epochs:
            losses = {"value": self._compute_value_loss(minibatch)}
            loss = self.settings.value_weight * losses["value"]
            if objective.policy_weight or objective.guidance_weight:
                losses |= self._compute_actor_losses(minibatch, old_log_std)
                entropy = self.settings.entropy_weight * self.agent.log_std.sum()
                loss = loss + objective.policy_weight * (losses["surrogate"] - entropy)
                loss = loss + objective.guidance_weight * losses.get("guidance", 0.0)
            self.optimizer.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            losses = {name: value.detach() for name, value in losses.items()}
            gradients = [
                parameter.grad
                for parameter in self.agent.parameters()
                if parameter.grad is not None
            ]
            distributed.average_tensors([*gradients, *losses.values()])
            if "kl" in losses:
                kl = losses["kl"].double() / lr_scale
                learning_rates = self._adapt_learning_rates(learning_rates, kl)
            self._set_learning_rates(learning_rates)
            if self._symmetry:
                self._symmetry.project_gradients()
            for group in self.optimizer.param_groups:
                clip_grad_norm_(group["params"], self.settings.max_gradient_norm, foreach=True)
            self.optimizer.step()
            for name, value in losses.items():
                loss_history[name].append(value)
        self._set_learning_rates(learning_rates.cpu())
        mean_losses = {
            name: torch.stack(values).double().mean().item()
            for name, values in loss_history.items()
        }
        learning_rate, action_std = (
            self.optimizer.param_groups[0]["lr"],
            self.agent.log_std.exp().mean().item(),
        )
        return {**mean_losses, "actor_rate": learning_rate, "action_std": action_std}

    @torch.no_grad()
    def _build_samples(self, rollout: Rollout, objective: Objective) -> dict[str, Tensor]:
        with self._create_autocast_context():
            values = torch.stack(
                [self.agent.critic(step) for step in rollout.privileged_observations]
            )
        values = values.squeeze(-1).float()
        advantages = estimate_advantages(rollout, values, self.settings)
        by_terrain = self.settings.normalize_by_terrain
        group_sizes = rollout.num_envs_by_terrain if by_terrain else [advantages.shape[1]]
        samples = {
            "privileged_observations": rollout.privileged_observations[:-1],
            "episode_starts": rollout.episode_starts[:-1],
            "actions": rollout.actions,
            "action_means": rollout.action_means,
            "log_probability": compute_log_probability(
                rollout.actions, rollout.action_means, self.agent.log_std
            ),
            "values": values[:-1],
            "returns": values[:-1] + advantages,
            "advantages": torch.cat(
                [
                    _normalize_advantages(group_advantages)
                    for group_advantages in torch.split(advantages, group_sizes, 1)
                ],
                1,
            ),
        }
        if not self.agent.actor.is_privileged:
            samples["observations"] = rollout.observations
        if objective.teacher_actions is not None:
            samples["teacher_actions"] = objective.teacher_actions
        return samples

    def _split_minibatches(
        self, rollout: Rollout, samples: dict[str, Tensor]
    ) -> Iterator[dict[str, Tensor]]:
        """Yield shuffled minibatches: of sequences for a recurrent actor, else of single steps."""
        hidden_state = rollout.hidden_state
        if not self.agent.actor.hidden_state_size:
            samples = {name: values.flatten(0, 1)[None] for name, values in samples.items()}
            hidden_state = hidden_state.new_empty(rollout.rewards.numel(), 0)
        permutation = torch.randperm(len(hidden_state)).to(hidden_state.device)
        for indices in permutation.tensor_split(self.settings.minibatches):
            minibatch = {name: values.index_select(1, indices) for name, values in samples.items()}
            yield {**minibatch, "hidden_state": hidden_state[indices]}

    def _compute_value_loss(self, batch: dict[str, Tensor]) -> Tensor:
        with self._create_autocast_context():
            values: Tensor = self.agent.critic(batch["privileged_observations"])
        values, clip = values.squeeze(-1).float(), self.settings.clip
        clipped_values = batch["values"] + (values - batch["values"]).clamp(-clip, clip)
        return torch.max(
            (values - batch["returns"]) ** 2, (clipped_values - batch["returns"]) ** 2
        ).mean()

    def _compute_actor_losses(
        self, batch: dict[str, Tensor], old_log_std: Tensor
    ) -> dict[str, Tensor]:
        actor, log_std, clip = self.agent.actor, self.agent.log_std, self.settings.clip
        inputs = batch["privileged_observations" if actor.is_privileged else "observations"]
        with self._create_autocast_context():
            action_means, _ = actor(inputs, batch["episode_starts"], batch["hidden_state"])
        action_means = action_means.float()
        log_ratio = (
            compute_log_probability(batch["actions"], action_means, log_std)
            - batch["log_probability"]
        )
        ratio = log_ratio.clamp(max=20.0).exp()  # an overflow would make every weight NaN
        surrogate = batch["advantages"] * ratio
        clipped_surrogate = batch["advantages"] * ratio.clamp(1.0 - clip, 1.0 + clip)
        losses = {"surrogate": -torch.min(surrogate, clipped_surrogate).mean()}
        if "teacher_actions" in batch:
            losses["guidance"] = (action_means - batch["teacher_actions"]).square().mean()
        with torch.no_grad():
            second_moment = (2 * old_log_std).exp() + (
                action_means - batch["action_means"]
            ).square().mean((0, 1))
            losses["kl"] = (
                log_std - old_log_std + second_moment / (2 * (2 * log_std).exp()) - 0.5
            ).sum()
        return losses

    def _get_learning_rates(self) -> Tensor:
        learning_rates = [group["lr"] for group in self.optimizer.param_groups]
        return torch.tensor(learning_rates, dtype=torch.float64).to(self.agent.log_std.device)

    def _set_learning_rates(self, learning_rates: Tensor) -> None:
        """Pass `learning_rates` to the optimiser: as floats from the CPU, else as tensors."""
        values = learning_rates.tolist() if learning_rates.is_cpu else learning_rates.float()
        for group, learning_rate in zip(self.optimizer.param_groups, values, strict=True):
            group["lr"] = learning_rate

    def _adapt_learning_rates(self, learning_rates: Tensor, kl: Tensor) -> Tensor:
        target_kl = self.settings.target_kl
        if target_kl is None:
            return learning_rates
        decreased = (learning_rates / _LEARNING_RATE_FACTOR).clamp(min=_MIN_LEARNING_RATE)
        increased = (learning_rates * _LEARNING_RATE_FACTOR).clamp(max=_MAX_LEARNING_RATE)
        learning_rates = torch.where((kl > 0) & (kl < target_kl / 2), increased, learning_rates)
        return torch.where(kl > 2 * target_kl, decreased, learning_rates)

    def _create_autocast_context(self) -> AbstractContextManager[object]:
        if self.settings.precision == "float32":
            return nullcontext()
        return torch.autocast(self.agent.log_std.device.type, torch.bfloat16)
