"""Evaluate an imported policy on the deployed stack; the training environments run only the CPG."""

import logging
import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import joblib
import numpy as np
from tqdm import tqdm

from gsc_core.controller.observation import MAX_OBSERVATION_SIZE, ObservationScales
from gsc_core.jit.records import Floats32
from gsc_core.jit.vector import compute_heading_rad
from gsc_core.policy.inference import Policy
from gsc_core.runtime.controller import Controller
from gsc_core.supervisor.command_limits import CommandRange
from gsc_core.system.cpu_cores import count_usable_cores
from gsc_core.system.errors import RequestRejectedError, RunError
from gsc_core.system.timing import ACTION_S, TICKS_PER_ACTION, TICKS_PER_STATE
from gsc_sim.engines.base import JointDynamics
from gsc_sim.go2.robot import VirtualGo2
from gsc_sim.go2.settings import Go2Settings
from gsc_sim.metrics import MetricSums, add_sample, has_fallen, summarize_metrics
from gsc_sim.rng import RngState
from gsc_sim.simulation import Simulation
from gsc_sim.terrain import make_terrain
from gsc_training.task.diagnostics import (
    ActionStatistics,
    DiagnosticSums,
    accumulate_diagnostics,
    summarize_diagnostics,
)
from gsc_training.task.domain_randomization import DomainRandomization, get_total_mass_kg
from gsc_training.task.noise import DisturbanceState, apply_disturbance, reset_disturbance
from gsc_training.task.settings import EpisodeSettings, Noise

if TYPE_CHECKING:
    from gsc_training.evaluate import EvalConfig

logger = logging.getLogger(__name__)

# The other diagnostics measure the CPG's actions and support response.
_DIAGNOSTIC_KEYS = (
    *("steady_tracking_rmse", "steady_yaw_rmse", "success_share", "cost_of_transport"),
    "peak_torque_nm",
)
_UNIT_SCALES = ObservationScales(1.0, 1.0, 1.0, 1.0).pack()
_STARTUP_TIMEOUT_S = 10.0
_MAX_TERRAIN_ATTEMPTS = 5


class _DisturbedPolicy(Policy):
    """Applies a noise profile; an imported policy's observation begins as the paper's does."""

    def __init__(self, data: bytes, noise: Noise, seed: int) -> None:
        super().__init__(data, Path("policy"))
        self._disturbance, self._rng = DisturbanceState.zeros(), RngState.zeros()
        self._rng.counter = np.uint64(seed)
        reset_disturbance(self._disturbance, noise, self._rng)
        self._disturbed: Floats32 = np.zeros(MAX_OBSERVATION_SIZE, np.float32)

    def infer_action(self, walk_id: int, observation: Floats32) -> Floats32:
        self._disturbed[:] = observation
        apply_disturbance(self._disturbance, _UNIT_SCALES, self._rng, self._disturbed)
        return super().infer_action(walk_id, self._disturbed)


def evaluate_imported_policy(
    policy: Policy, config: "EvalConfig", episode: EpisodeSettings
) -> dict[str, float | None]:
    """Return the metrics of `policy`, simulating one robot at a time on each core."""
    logger.info("an imported policy runs on the deployed stack, so its sensing is estimated")
    results = joblib.Parallel(min(config.num_envs, count_usable_cores()), return_as="generator")(
        joblib.delayed(_simulate_robot)(policy.data, config, episode, index)
        for index in range(config.num_envs)
    )
    progress = tqdm(results, "eval", config.num_envs, unit="robot", leave=False, disable=None)
    sums, diagnostics = MetricSums.array(config.num_envs), DiagnosticSums.array(config.num_envs)
    for index, result in enumerate(progress):
        sums[index], diagnostics[index] = result
    summary = summarize_diagnostics(diagnostics, sums, policy.interface.action_size)
    return summarize_metrics(sums) | {key: summary[key] for key in _DIAGNOSTIC_KEYS}


def _simulate_robot(
    policy_data: bytes, config: "EvalConfig", episode: EpisodeSettings, index: int
) -> tuple[Any, Any]:
    """Return one robot's `MetricSums` and `DiagnosticSums`.

    A fault that ends the walk counts as a fall. After either, the robot restarts from standing.
    """
    rng = np.random.default_rng([config.seed, index])
    policy = _DisturbedPolicy(policy_data, config.noise, int(rng.integers(2**62)))
    # As in the training environments, the command is not limited to the trained range.
    low, high = np.minimum(episode.command_min, 0.0), np.maximum(episode.command_max, 0.0)
    policy.info = replace(policy.info, commands=CommandRange(tuple(low), tuple(high)))
    randomization, no_action = DomainRandomization.zeros(), ActionStatistics.zeros()
    randomization.added_mass_kg = rng.uniform(*episode.added_mass_kg)
    settings = Go2Settings(
        delay_ms=round(1e3 * episode.actuator_delay_s[1]),
        friction=rng.uniform(*episode.friction),
        payload_kg=float(randomization.added_mass_kg),
        centre_of_mass_shift_m=episode.mean_centre_of_mass_shift_m,
        joints=JointDynamics.from_properties(config.robot),
    )
    simulation = _start_simulation(policy, config, settings, rng)
    start_state, truth = simulation.state_dict(), simulation.robot.sample.truth
    start_heading_rad = heading_rad = compute_heading_rad(truth.body.orientation)

    sums, diagnostics = MetricSums.zeros(), DiagnosticSums.zeros()
    command, command_age_s, walk_steps = np.zeros(3), 0.0, 0
    next_push_s = rng.uniform(*episode.push_interval_s)
    for step in range(config.step_count):
        if walk_steps % round(episode.command_interval_s / ACTION_S) == 0:
            previous, command = command, rng.uniform(episode.command_min, episode.command_max)
            command_age_s *= bool(walk_steps) and np.array_equal(previous, command)
            simulation.set_command(*command)
        if step * ACTION_S >= next_push_s:
            next_push_s += rng.uniform(*episode.push_interval_s)
            _push_robot(simulation, get_total_mass_kg(randomization), episode, rng)
        for _ in range(TICKS_PER_ACTION // TICKS_PER_STATE):
            simulation.step()
        walk_steps, command_age_s = walk_steps + 1, command_age_s + ACTION_S
        heading_rad += command[2] * ACTION_S
        add_sample(sums, truth, command, ACTION_S)
        accumulate_diagnostics(
            diagnostics, truth, randomization, command, command_age_s, heading_rad, no_action
        )
        if has_fallen(truth) or simulation.fault:
            sums.falls += 1
            simulation.load_state_dict(start_state)
            walk_steps, heading_rad = 0, start_heading_rad
    return sums, diagnostics


def _start_simulation(
    policy: Policy, config: "EvalConfig", settings: Go2Settings, rng: np.random.Generator
) -> Simulation:
    """Return a simulation in which `policy` has just taken over the standing robot."""
    for _ in range(_MAX_TERRAIN_ATTEMPTS):  # standing up can fail on very rough ground
        seed = int(rng.integers(2**31))
        terrain = make_terrain(config.terrain, seed)
        robot = VirtualGo2(terrain, seed, settings, config.engine, robot_model=config.robot_model)
        simulation = Simulation.from_parts(Controller(policy), robot)
        if _hand_over_to_policy(simulation):
            return simulation
    raise RunError(
        f"on terrain {config.terrain} the robot did not stand up and start the policy; "
        f"its state is {simulation.state}, and its fault is {simulation.fault}"
    )


def _hand_over_to_policy(simulation: Simulation) -> bool:
    """Stand up and enable walking at a zero command; return whether that succeeded."""
    joint_target = simulation.control_loop.controller.joint_target
    simulation.set_command(0.0)
    while joint_target.weight < 1.0 and simulation.time_s < _STARTUP_TIMEOUT_S:
        simulation.run(ACTION_S)
        if request := {"passive": "stand", "standing": "walk"}.get(simulation.state):
            try:
                simulation.request(request)
            except RequestRejectedError:
                return False
    return bool(joint_target.weight == 1.0) and not simulation.fault


def _push_robot(
    simulation: Simulation, mass_kg: float, episode: EpisodeSettings, rng: np.random.Generator
) -> None:
    """Change the robot's velocity by a sample of `push_m_s` within one step."""
    bearing_rad = rng.choice([-1.0, 1.0]) * rng.uniform(*episode.push_bearing_rad)
    angle_rad = compute_heading_rad(simulation.ground_truth.body.orientation) + bearing_rad
    force_n = mass_kg * rng.uniform(*episode.push_m_s) / ACTION_S
    simulation.apply_force(
        (force_n * math.cos(angle_rad), force_n * math.sin(angle_rad), 0.0), ACTION_S
    )
