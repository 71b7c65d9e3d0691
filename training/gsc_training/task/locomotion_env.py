"""The vectorised locomotion environment, on one terrain or a mixture of terrains."""

import math
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from gsc_core.config.seeds import MAX_SEED
from gsc_core.controller.observation import ObservationScales
from gsc_core.controller.settings import ControllerSettings
from gsc_core.jit.records import Floats32, Records, set_fields, to_field_dict
from gsc_core.system.cpu_cores import count_usable_cores
from gsc_core.system.timing import ACTION_S, TICK_S
from gsc_sim.engines.base import EngineSettings, JointDynamics
from gsc_sim.engines.devices import BatchKernel
from gsc_sim.engines.factory import MUJOCO, EngineFactory
from gsc_sim.metrics import summarize_metrics
from gsc_sim.rng import generate_seeds
from gsc_sim.terrain import Course, make_terrain
from gsc_training.task.diagnostics import summarize_diagnostics
from gsc_training.task.env_group import EnvGroup, HookPoint, TerrainBatch
from gsc_training.task.episode import EnvConfig, EnvState
from gsc_training.task.settings import Noise, RewardSettings, Sensing, TaskSettings, check_timing
from gsc_training.task.sizes import compute_network_sizes

_MIN_ENVS_PER_THREAD = 16


StageName = Literal["teacher", "cloning", "guided", "evaluation"]


def derive_training_seed(seed: int, stage: StageName, rank: int = 0) -> int:
    """Derive a seed for `stage` and `rank` that lies above the range of `--seed`.

    Evaluation with a user's seed therefore never uses a training terrain.
    """
    stages = get_args(StageName)
    return seed + (MAX_SEED + 1) * (1 + stages.index(stage) + len(stages) * rank)


def _partition_batches(
    batches: list[TerrainBatch], engine: EngineFactory
) -> Iterator[list[TerrainBatch]]:
    """Yield the consecutive elements of `batches` that each instance of `engine` simulates."""
    for is_mixable, run in groupby(batches, lambda batch: engine.is_mixable(batch.terrain)):
        run_batches = list(run)
        yield from [run_batches] if is_mixable else [[batch] for batch in run_batches]


class LocomotionEnv:
    """A batch of environments that reset automatically when an episode ends.

    After each `step`, `observation` and `privileged` hold the next observations, and `env_states`
    holds the rewards and done flags. The arrays are allocated on `device`.
    """

    def __init__(
        self,
        settings: TaskSettings,
        controller: ControllerSettings,
        scales: ObservationScales,
        *,
        num_envs: int,
        seed: int,
        noise: Noise = Noise.CLEAN,
        sensing: Sensing = Sensing.DIRECT,
        physics_step_s: float = TICK_S,
        robot_model: Path | None = None,
        engine: EngineFactory = MUJOCO,
    ) -> None:
        check_timing(controller.hold_ticks, physics_step_s, sensing)
        device = self.device = engine.get_device()
        self.sizes = compute_network_sizes(controller)
        env_states = EnvState.array(num_envs)
        seeds = generate_seeds(seed, 4 * num_envs).reshape(2, num_envs, 2)
        env_states.episode_rng.counter, env_states.noise_rng.counter = seeds[0].T
        env_states.randomization.rng.counter, env_states.onboard.sensors.rng.counter = seeds[1].T
        self.device_env_states = device.to_device(env_states)
        self.actions = device.to_device(np.zeros((num_envs, self.sizes.action), np.float32))
        self.observation = device.to_device(np.zeros((num_envs, self.sizes.student), np.float32))
        self.privileged = device.to_device(np.zeros((num_envs, self.sizes.critic), np.float32))

        batches = []
        for terrain_config, batch_size in zip(
            settings.terrain_configs, settings.count_envs_per_terrain(num_envs), strict=True
        ):
            if batch_size:
                terrain = make_terrain(terrain_config.terrain, seed)
                episode = terrain_config.apply_overrides(settings.episode)
                course = terrain.course or Course(0.0, 0.0, 0.0)
                course_x_m = (course.start_x_m, course.end_x_m)
                ground = (terrain.gradient, terrain.spawn_range_m, course_x_m)
                config = EnvConfig(
                    controller, scales, episode, settings.reward, noise, sensing, *ground
                )
                batches.append(TerrainBatch(terrain, config, batch_size))
        self.num_envs_by_terrain = [batch.num_envs for batch in batches]
        self._episode_seconds = [batch.config.episode.seconds for batch in batches]

        core_count, servo = count_usable_cores() if engine.on_host else 1, controller.servo
        arrays = (self.device_env_states, self.actions, self.privileged, self.observation)
        self.groups: list[EnvGroup] = []
        start = 0
        for group_batches in _partition_batches(batches, engine):
            group_size = sum(batch.num_envs for batch in group_batches)
            thread_count = (
                min(
                    math.ceil(core_count * group_size / num_envs),
                    group_size // _MIN_ENVS_PER_THREAD,
                )
                or 1
            )
            engine_settings = EngineSettings(
                group_size,
                servo.kp_nm_rad,
                servo.kd_nm_s_rad,
                physics_step_s,
                thread_count,
                robot_model,
                joints=JointDynamics(
                    None, settings.joint_damping_nm_s_rad, settings.joint_armature_kg_m2
                ),
            )
            views = [array[start : start + group_size] for array in arrays]
            self.groups.append(EnvGroup(engine, group_batches, engine_settings, *views))
            start += group_size
        self._step_times_s = dict.fromkeys(self.groups, 0.0)
        worker_count = min(core_count, len(self.groups))
        self._map = ThreadPoolExecutor(worker_count).map if worker_count > 1 else map

    @property
    def env_states(self) -> Records[EnvState]:
        """The state of each environment in host memory, which is a copy if `device` is a GPU."""
        env_states: Records[EnvState] = self.device.to_host(self.device_env_states).view(
            np.recarray
        )
        return env_states

    def step(self, actions: Floats32) -> None:
        self.device.write_array(self.actions, actions)
        # Starting the slowest groups first keeps all cores busy until the end of the step.
        groups = sorted(self.groups, key=lambda group: -self._step_times_s[group])
        list(self._map(self._step_group, groups))

    def _step_group(self, group: EnvGroup) -> None:
        start_s = time.perf_counter()
        group.step()
        self._step_times_s[group] = time.perf_counter() - start_s

    def set_reward(self, reward: RewardSettings) -> None:
        for group in self.groups:
            group.set_reward(reward)

    def stagger_episodes(self) -> None:
        """Offset the step counts evenly, so that the episodes do not all time out together."""
        step_counts = [
            np.arange(count) * round(seconds / ACTION_S) // count
            for count, seconds in zip(self.num_envs_by_terrain, self._episode_seconds, strict=True)
        ]
        with self._edit_env_states() as env_states:
            env_states.step_count[:] = np.concatenate(step_counts)

    def pop_metrics(self) -> dict[str, float | None]:
        """Return the metrics of all environments since the last call, and reset their sums."""
        with self._edit_env_states() as env_states:
            metric_sums, diagnostics = env_states.metric_sums, env_states.diagnostics
            summary = summarize_metrics(metric_sums) | summarize_diagnostics(
                diagnostics, metric_sums, self.sizes.action
            )
            metric_sums[:], diagnostics[:] = 0, 0
        return summary

    def add_step_hook(self, point: HookPoint, batch_kernel: BatchKernel, *arrays: Any) -> None:
        """Run `batch_kernel` at `point` of every step; call this before the first step.

        Its arguments are `env_ids, env_states, configs, terrain_ids, truths, terrain_heights_m`
        and `arrays`, each of which is on `device` and has one row for each environment.
        """
        start = 0
        for group in self.groups:
            end = start + len(group.engine.truth)
            group.step_hooks.append((point, batch_kernel, [array[start:end] for array in arrays]))
            start = end

    def state_dict(self) -> dict[str, Any]:
        return {
            "engines": [group.engine.state_dict() for group in self.groups],
            "walkers": to_field_dict(self.env_states),
            "observation": self.device.to_host(self.observation),
            "privileged": self.device.to_host(self.privileged),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for group, engine_state in zip(self.groups, state["engines"], strict=True):
            group.engine.load_state_dict(engine_state)
        with self._edit_env_states() as env_states:
            set_fields(env_states, state["walkers"])
        self.device.write_array(self.observation, state["observation"])
        self.device.write_array(self.privileged, state["privileged"])

    @contextmanager
    def _edit_env_states(self) -> Iterator[Records[EnvState]]:
        """Yield the states in host memory, and write them back to `device` on exit."""
        env_states = self.device.to_host(self.device_env_states)
        yield env_states.view(np.recarray)
        self.device.write_array(self.device_env_states, env_states)
