"""Kernels for a single environment: reset, action, reward and observation."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from gsc_core.controller import cpg
from gsc_core.controller.cpg import MAX_ACTION_SIZE
from gsc_core.controller.cpg_state import CpgState
from gsc_core.controller.observation import ObservationScales, write_observation
from gsc_core.controller.settings import ControllerSettings
from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import Floats, Floats32, Record, Vector
from gsc_core.jit.scalar import copy_array, fill_array, saturate
from gsc_core.jit.vector import norm, rotate_to_world, store_vector, subtract
from gsc_core.system.timing import ACTION_S, TICK_S
from gsc_sim.engines.base import GroundTruth, ResetState, place_on_ground
from gsc_sim.metrics import MetricSums, add_sample, has_fallen
from gsc_sim.rng import RngState, sample_bernoulli, sample_uniform
from gsc_sim.terrain import HALF_SIZE_M
from gsc_training.task.commands import (
    sample_body_pose,
    sample_command,
    sample_traverse_command,
    sample_traverse_velocity,
)
from gsc_training.task.diagnostics import (
    ActionStatistics,
    DiagnosticSums,
    PreviousStep,
    accumulate_diagnostics,
    accumulate_support_metrics,
)
from gsc_training.task.domain_randomization import (
    DomainRandomization,
    compute_delayed_drive,
    limit_motor_speed,
    sample_dynamics,
)
from gsc_training.task.noise import DisturbanceState, apply_disturbance, reset_disturbance
from gsc_training.task.onboard_sensing import OnboardSensing, sense_directly
from gsc_training.task.privileged import SCAN_SIZE, compute_critic_observations, scan_heights
from gsc_training.task.reward import RewardTerms, compute_step_reward
from gsc_training.task.settings import EpisodeSettings, Noise, RewardSettings, Sensing

_BOUNDARY_M = HALF_SIZE_M - 0.75
_START_DISTANCE_M, _EXIT_DISTANCE_M = (0.5, 1.1), 0.6  # from the ends of a course
_MAX_COURSE_ANGLE_RAD = 0.3


@dataclass(frozen=True)
class EnvConfig(Record):
    """The constants that the environment's kernels read."""

    controller: ControllerSettings
    scales: ObservationScales
    episode: EpisodeSettings
    reward: RewardSettings
    noise: Noise
    sensing: Sensing
    terrain_gradient: float
    spawn_range_m: Annotated[tuple[float, float], np.dtype(("f8", 2))]  # along x and y
    course_x_m: Annotated[tuple[float, float], np.dtype(("f8", 2))] = (0.0, 0.0)  # start and end


class EnvState(Record):
    """The mutable state of one environment, apart from the physics engine's."""

    cpg: CpgState
    randomization: DomainRandomization
    onboard: OnboardSensing
    disturbance: DisturbanceState
    command: Vector
    traverse_velocity: Vector
    command_age_steps: int
    commanded_heading_rad: float
    action: Annotated[Floats32, np.dtype(("f4", MAX_ACTION_SIZE))]  # latest, after clipping
    action_step: ActionStatistics
    previous_step: PreviousStep
    step_count: int  # policy steps since the last reset
    episode_rng: RngState
    noise_rng: RngState  # separate, so that noise does not affect commands or resets
    reward: float
    terms: RewardTerms
    done: bool
    timed_out: bool
    metric_sums: MetricSums
    diagnostics: DiagnosticSums


@kernel
def reset_episode(
    state: EnvState, config: EnvConfig, heights_m: Floats, reset_state: ResetState
) -> None:
    """Reset the controller, sample a command, and fill `reset_state` for the engine."""
    rng, episode = state.episode_rng, config.episode
    cpg.reset_cpg(state.cpg, config.controller)
    reset_disturbance(state.disturbance, config.noise, state.noise_rng)
    state.step_count = 0
    for i in range(MAX_ACTION_SIZE):
        state.action[i] = 0.0
    fill_array(state.previous_step.support_m, 0.0)
    state.previous_step.vertical_m_s = 0.0
    if _is_traversing(config):
        x_m, yaw_rad = _start_traverse(state, config)
    else:
        _change_command(state, config)
        x_m, yaw_rad = sample_uniform(rng, -config.spawn_range_m[0], config.spawn_range_m[0]), 0.0
    state.commanded_heading_rad = yaw_rad
    y_m = sample_uniform(rng, -config.spawn_range_m[1], config.spawn_range_m[1])
    place_on_ground(
        reset_state, heights_m, config.terrain_gradient, x_m, y_m, state.cpg.q_target, yaw_rad
    )
    reset_state.friction = sample_uniform(rng, episode.friction[0], episode.friction[1])
    reset_state.added_mass_kg = sample_uniform(
        rng, episode.added_mass_kg[0], episode.added_mass_kg[1]
    )
    sample_dynamics(state.randomization, episode, reset_state)


@kernel
def store_action(state: EnvState, config: EnvConfig, action: Floats32) -> None:
    """Clip `action` to the stored limit, store it, and update `state.action_step`."""
    sums, limit = state.action_step, config.controller.action.executed_limit
    sums.size_squared, sums.change_squared, sums.executed_change_squared, sums.saturated_count = (
        0.0,
        0.0,
        0.0,
        0,
    )
    for i in range(len(action)):
        stored = saturate(float(action[i]), config.controller.action.stored_limit)
        previous = float(state.action[i])
        sums.size_squared += stored**2
        sums.change_squared += (stored - previous) ** 2
        sums.executed_change_squared += (saturate(stored, limit) - saturate(previous, limit)) ** 2
        sums.saturated_count += abs(stored) > limit
        state.action[i] = stored


@kernel
def run_controller_ticks(
    state: EnvState, config: EnvConfig, truth: GroundTruth, first_tick: int, drive_nm: Floats
) -> None:
    """Run the controller for `hold_ticks` ticks and write each tick's drive to `drive_nm`.

    The controller reads no measurement during a hold, so the physics can be stepped afterwards.
    """
    for tick in range(config.controller.hold_ticks):
        if first_tick + tick == state.randomization.policy_delay_ticks and not state.cpg.stopping:
            cpg.apply_action(state.cpg, config.controller, state.action)
        cpg.advance_cpg(state.cpg, config.controller, state.command)
        kp_nm_rad = config.controller.servo.kp_nm_rad
        compute_delayed_drive(state.randomization, state.cpg.q_target, kp_nm_rad, drive_nm[tick])
        if config.episode.limit_motor_speed and config.sensing == Sensing.DIRECT:
            limit_motor_speed(config.controller.servo, truth.body, tick * TICK_S, drive_nm[tick])


@kernel
def update_measurements(state: EnvState, config: EnvConfig, truth: GroundTruth) -> None:
    """Update the controller's measurements from the true or the estimated body state."""
    if config.sensing == Sensing.DIRECT:
        sense_directly(state.onboard, truth, state.randomization.calibration_error)
    cpg.update_measurements(state.cpg, config.controller, state.onboard.estimator.body)


@kernel
def compute_reward(
    state: EnvState, config: EnvConfig, truth: GroundTruth, heights_m: Floats
) -> None:
    """Compute the reward of one policy step, accumulate its metrics, and set the done flags."""
    command, action = state.command, state.action_step
    state.reward = compute_step_reward(
        state.terms,
        config.reward,
        truth,
        state.cpg,
        config.controller,
        # An adaptive controller's ramped command includes the heading correction.
        state.cpg.steering.command if config.controller.adaptive.enabled else command,
        heights_m,
        config.terrain_gradient,
        action.size_squared,
        action.change_squared,
    )
    state.commanded_heading_rad += command[2] * ACTION_S
    state.command_age_steps += 1
    add_sample(state.metric_sums, truth, command, ACTION_S)
    accumulate_diagnostics(
        state.diagnostics,
        truth,
        state.randomization,
        command,
        state.command_age_steps * ACTION_S,
        state.commanded_heading_rad,
        action,
    )
    support, limit_m = state.cpg.response.support, config.controller.contact.support_limit_m
    accumulate_support_metrics(state.diagnostics, state.previous_step, truth, support, limit_m)
    fallen = has_fallen(truth)
    out_of_bounds = (
        not fallen and max(abs(truth.position_w[0]), abs(truth.position_w[1])) > _BOUNDARY_M
    )
    state.metric_sums.falls += fallen
    state.metric_sums.boundary_exits += out_of_bounds
    state.step_count += 1
    is_complete = state.step_count >= _to_policy_steps(config.episode.seconds) or (
        _is_traversing(config) and _has_left_course(state, config, truth)
    )
    state.timed_out = not fallen and not out_of_bounds and is_complete
    state.done = fallen or out_of_bounds or state.timed_out
    if (
        not state.done
        and state.step_count % _to_policy_steps(config.episode.command_interval_s) == 0
    ):
        _change_command(state, config)


@kernel
def compute_observations(
    state: EnvState,
    config: EnvConfig,
    truth: GroundTruth,
    heights_m: Floats,
    privileged: Floats32,
    observation: Floats32,
) -> None:
    """Update the controller's measurements, then fill `privileged` and `observation`."""
    cpg_state, controller, scales = state.cpg, config.controller, config.scales
    update_measurements(state, config, truth)
    write_observation(cpg_state, controller, truth.body, state.command, scales, privileged)
    scan_heights(truth, heights_m, privileged[len(observation) :])
    if controller.steering.enabled:
        compute_critic_observations(
            truth, state.randomization, heights_m, privileged[len(observation) + SCAN_SIZE :]
        )
    body = state.onboard.estimator.body
    write_observation(cpg_state, controller, body, state.command, scales, observation)
    apply_disturbance(state.disturbance, scales, state.noise_rng, observation)


@kernel
def _is_traversing(config: EnvConfig) -> bool:
    return config.episode.traverse and config.course_x_m[1] > 0.0


@kernel
def _start_traverse(state: EnvState, config: EnvConfig) -> tuple[float, float]:
    """Set a command across the course from a random end, and return the start's x and yaw."""
    rng = state.episode_rng
    store_vector(sample_traverse_velocity(config.episode, rng), state.traverse_velocity)
    copy_array(state.traverse_velocity, state.command)
    state.command_age_steps = 0
    distance_m = sample_uniform(rng, _START_DISTANCE_M[0], _START_DISTANCE_M[1])
    yaw_rad = sample_uniform(rng, -_MAX_COURSE_ANGLE_RAD, _MAX_COURSE_ANGLE_RAD)
    yaw_rad -= math.atan2(state.command[1], state.command[0])
    if sample_bernoulli(rng, config.episode.climb_share):
        return config.course_x_m[0] - distance_m, yaw_rad
    return config.course_x_m[1] + distance_m, yaw_rad + math.pi


@kernel
def _has_left_course(state: EnvState, config: EnvConfig, truth: GroundTruth) -> bool:
    """Return whether the robot is beyond the course, and its command leads further away."""
    start_m, end_m, x_m = config.course_x_m[0], config.course_x_m[1], truth.position_w[0]
    velocity_w = rotate_to_world(truth.body.orientation, state.traverse_velocity)
    return bool((x_m - end_m if velocity_w[0] > 0.0 else start_m - x_m) > _EXIT_DISTANCE_M)


@kernel
def _change_command(state: EnvState, config: EnvConfig) -> None:
    episode, rng = config.episode, state.episode_rng
    if _is_traversing(config):
        command = sample_traverse_command(episode, rng, state.traverse_velocity)
    else:
        command = sample_command(episode, rng)
    if norm(subtract(command, state.command)) > 0.0 or not state.step_count:
        state.command_age_steps = 0
    store_vector(command, state.command)
    sample_body_pose(state.cpg.body_pose, config.controller.feet, episode, rng)


@kernel
def _to_policy_steps(seconds: float) -> int:
    return round(seconds / ACTION_S)
