"""A group of environments that share one physics engine."""

import weakref
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import Floats, Floats32, Indices, Records
from gsc_core.system.timing import TICKS_PER_ACTION, TICKS_PER_STATE
from gsc_sim.engines.base import EngineSettings, GroundTruth, ResetState
from gsc_sim.engines.devices import BatchKernel
from gsc_sim.engines.factory import EngineFactory
from gsc_sim.terrain import Terrain
from gsc_training.task import episode
from gsc_training.task.domain_randomization import apply_torque_speed_curve, compute_push_wrench
from gsc_training.task.episode import EnvConfig, EnvState
from gsc_training.task.onboard_sensing import OnboardSensing, initialize_sensing, update_sensing
from gsc_training.task.settings import RewardSettings, Sensing

type HookPoint = Literal["before_reward", "before_reset"]

# A tuple's length is part of its type, so each count of terrains would compile the kernels again.
_TERRAIN_COUNT_MULTIPLE = 16


class TerrainBatch(NamedTuple):
    """Consecutive environments that have the same terrain and configuration."""

    terrain: Terrain
    config: EnvConfig
    num_envs: int


class EnvGroup:
    """The environments of `batches`, stepped by one engine.

    `env_states`, `actions`, `privileged` and `observation` are this group's slices of the
    `LocomotionEnv` arrays, on the engine's device. On a GPU, `step` is one graph launch.
    """

    def __init__(
        self,
        engine_factory: EngineFactory,
        batches: Sequence[TerrainBatch],
        settings: EngineSettings,
        env_states: Records[EnvState],
        actions: Floats32,
        privileged: Floats32,
        observation: Floats32,
    ) -> None:
        terrains, configs, batch_sizes = zip(*batches, strict=True)
        terrain_ids, config = np.repeat(np.arange(len(batches)), batch_sizes), configs[0]
        num_envs, hold_ticks = settings.num_envs, config.controller.hold_ticks
        device = self._device = engine_factory.get_device()
        self.engine = engine_factory.create_mixture_engine(terrains, terrain_ids, settings)
        self._run_kernel = device.make_runner(num_envs, settings.num_threads)
        self._run_kernel_serially = device.make_runner(num_envs, num_threads=1)
        # Numba dispatches quickly on an array, but inspects a record's full layout on each call.
        self._configs: Any = np.asarray(EnvConfig.array(len(configs)))
        self._configs[:] = [config.pack() for config in configs]
        self.config = self._configs.view(np.recarray)[0]
        self._state_and_config = (env_states, *map(device.to_device, (self._configs, terrain_ids)))
        self._actions = actions
        self._truths = device.to_device(self.engine.truth)
        self._heights_m = tuple(device.to_device(terrain.heights_m) for terrain in terrains)
        if len(terrains) > 1:
            self._heights_m += self._heights_m[:1] * (-len(terrains) % _TERRAIN_COUNT_MULTIPLE)
        self._hook_args = (*self._state_and_config, self._truths, self._heights_m)
        self._reset_states = device.to_device(ResetState.array(num_envs))
        self._zeroed_onboard = device.to_device(OnboardSensing.array(1))
        self._wrench_w = device.to_device(np.zeros((num_envs, 6)))
        self._observation_args: Any = (self._truths, self._heights_m, privileged, observation)

        self.step_hooks: list[tuple[HookPoint, BatchKernel, list[Any]]] = []
        self.drive_nm = device.to_device(np.zeros((num_envs, hold_ticks, 12)))
        self._uses_estimator = config.sensing == Sensing.ESTIMATED
        self._uses_torque_speed_curve = self._uses_estimator and any(
            config.episode.limit_motor_speed for config in configs
        )
        segment_ticks = TICKS_PER_STATE if self._uses_estimator else hold_ticks
        self._drive_segments = [
            self.drive_nm[:, i : i + segment_ticks] for i in range(0, hold_ticks, segment_ticks)
        ]
        self._later_hold_ticks = range(hold_ticks, TICKS_PER_ACTION, hold_ticks)
        self._reset_envs(reset_all=True)
        # A reference cycle would keep the engine and its worker process alive after use.
        self.step = device.make_graph(partial(EnvGroup._launch_step, weakref.proxy(self)))

    def _launch_step(self) -> None:
        state_and_config, truths, actions = self._state_and_config, self._truths, self._actions
        self._run_kernel(
            _begin_policy_step, *state_and_config, truths, actions, self.drive_nm, self._wrench_w
        )
        self.engine.set_external_wrench(self._wrench_w)
        self._step_physics()
        for first_tick in self._later_hold_ticks:
            self._run_kernel(
                _continue_policy_step, *state_and_config, truths, first_tick, self.drive_nm
            )
            self._step_physics()
        self._run_hooks("before_reward")
        self._run_kernel(_finish_policy_step, *state_and_config, *self._observation_args)
        self._run_hooks("before_reset")
        self._reset_envs(reset_all=False)

    def set_reward(self, reward: RewardSettings) -> None:
        self._configs["reward"] = [reward.pack()] * len(self._configs)
        self._device.write_array(self._state_and_config[1], self._configs)

    def _step_physics(self) -> None:
        """Step the physics through one controller hold, running the estimator if it is enabled."""
        for drive_nm in self._drive_segments:
            if self._uses_torque_speed_curve:
                self._run_kernel_serially(
                    _limit_torques, *self._state_and_config[1:], self._truths, drive_nm
                )
            self.engine.step(drive_nm)
            if self._uses_estimator:
                self._run_kernel(_update_sensing, self._state_and_config[0], self._truths)

    def _run_hooks(self, current_point: HookPoint) -> None:
        for point, batch_kernel, arrays in self.step_hooks:
            if point == current_point:
                self._run_kernel(batch_kernel, *self._hook_args, *arrays)

    def _reset_envs(self, reset_all: bool) -> None:
        """Reset the environments that are done, or all of them if `reset_all` is set."""
        self._run_kernel_serially(
            _reset_episodes, *self._state_and_config, reset_all, self._heights_m, self._reset_states
        )
        self.engine.reset(self._reset_states)
        self._run_kernel_serially(
            _compute_initial_observations,
            *self._state_and_config,
            self._reset_states,
            self._zeroed_onboard,
            *self._observation_args,
        )


@kernel
def _reset_episodes(
    env_ids: Indices,
    env_states: Records[EnvState],
    configs: Records[EnvConfig],
    terrain_ids: Indices,
    reset_all: bool,
    terrain_heights_m: tuple[Floats, ...],
    reset_states: Records[ResetState],
) -> None:
    for i in env_ids:
        config, heights_m = configs[terrain_ids[i]], terrain_heights_m[terrain_ids[i]]
        reset_states[i].needs_reset = reset_all or env_states[i].done
        if reset_states[i].needs_reset:
            episode.reset_episode(env_states[i], config, heights_m, reset_states[i])


@kernel
def _compute_initial_observations(
    env_ids: Indices,
    env_states: Records[EnvState],
    configs: Records[EnvConfig],
    terrain_ids: Indices,
    reset_states: Records[ResetState],
    zeroed_onboard: Records[OnboardSensing],
    truths: Records[GroundTruth],
    terrain_heights_m: tuple[Floats, ...],
    privileged: Floats32,
    observation: Floats32,
) -> None:
    for i in env_ids:
        config, heights_m = configs[terrain_ids[i]], terrain_heights_m[terrain_ids[i]]
        if reset_states[i].needs_reset:
            if config.sensing == Sensing.ESTIMATED:
                env_states[i].onboard.estimator = zeroed_onboard[0].estimator
                initialize_sensing(
                    env_states[i].onboard, truths[i], env_states[i].randomization.calibration_error
                )
            episode.compute_observations(
                env_states[i], config, truths[i], heights_m, privileged[i], observation[i]
            )


@kernel
def _update_sensing(
    env_ids: Indices, env_states: Records[EnvState], truths: Records[GroundTruth]
) -> None:
    for i in env_ids:
        update_sensing(
            env_states[i].onboard, truths[i], env_states[i].randomization.calibration_error
        )


@kernel
def _limit_torques(
    env_ids: Indices,
    configs: Records[EnvConfig],
    terrain_ids: Indices,
    truths: Records[GroundTruth],
    drive_nm: Floats,
) -> None:
    for i in env_ids:
        config = configs[terrain_ids[i]]
        if config.episode.limit_motor_speed:
            apply_torque_speed_curve(config.controller.servo, truths[i].body, drive_nm[i])


@kernel
def _begin_policy_step(
    env_ids: Indices,
    env_states: Records[EnvState],
    configs: Records[EnvConfig],
    terrain_ids: Indices,
    truths: Records[GroundTruth],
    actions: Floats32,
    drive_nm: Floats,
    wrench_w: Floats,
) -> None:
    for i in env_ids:
        config = configs[terrain_ids[i]]
        episode.store_action(env_states[i], config, actions[i])
        episode.run_controller_ticks(env_states[i], config, truths[i], 0, drive_nm[i])
        compute_push_wrench(env_states[i].randomization, config.episode, truths[i], wrench_w[i])


@kernel
def _continue_policy_step(
    env_ids: Indices,
    env_states: Records[EnvState],
    configs: Records[EnvConfig],
    terrain_ids: Indices,
    truths: Records[GroundTruth],
    first_tick: int,
    drive_nm: Floats,
) -> None:
    for i in env_ids:
        config = configs[terrain_ids[i]]
        episode.update_measurements(env_states[i], config, truths[i])
        episode.run_controller_ticks(env_states[i], config, truths[i], first_tick, drive_nm[i])


@kernel
def _finish_policy_step(
    env_ids: Indices,
    env_states: Records[EnvState],
    configs: Records[EnvConfig],
    terrain_ids: Indices,
    truths: Records[GroundTruth],
    terrain_heights_m: tuple[Floats, ...],
    privileged: Floats32,
    observation: Floats32,
) -> None:
    for i in env_ids:
        config, heights_m = configs[terrain_ids[i]], terrain_heights_m[terrain_ids[i]]
        episode.compute_reward(env_states[i], config, truths[i], heights_m)
        if not env_states[i].done:
            episode.compute_observations(
                env_states[i], config, truths[i], heights_m, privileged[i], observation[i]
            )
