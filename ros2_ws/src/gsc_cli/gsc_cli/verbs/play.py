"""`gsc play` runs a scripted walk in a `Simulation`."""

import logging
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from gsc_analysis.recorder.directories import create_bag_directory
from gsc_cli.verbs import Outcome
from gsc_core.config.commands import PlayOptions
from gsc_core.config.robot_file import fill_robot_properties, load_calibration
from gsc_core.metrics.summary import format_summary, has_fall_or_fault
from gsc_core.runtime.inputs import SafetyLimits
from gsc_core.runtime.loop_config import make_loop_config
from gsc_core.runtime.route import STRAIGHT_COMMAND
from gsc_core.runtime.scenario import ScenarioMode
from gsc_core.runtime.warm_up import compile_control_loop_concurrently
from gsc_core.supervisor.command_limits import describe_limiting
from gsc_core.supervisor.explanation import explain_fault
from gsc_core.supervisor.fault_codes import FaultCode
from gsc_go2 import Controller, Policy, Simulation, load_policy
from gsc_go2.recorder import attach_recorder
from gsc_sim.engines.factory import EngineFactory
from gsc_sim.go2.robot import VirtualGo2
from gsc_sim.go2.settings import Go2Settings
from gsc_sim.terrain import make_terrain
from gsc_sim.warm_up import warm_up_metrics
from gsc_viewer.observers import attach_viewer, record_video
from gsc_viewer.preconditions import check_video_path, check_viewer_port

logger = logging.getLogger(__name__)


def run_command(settings: PlayOptions) -> Outcome:
    settings = replace(settings, seconds=settings.walk_duration_s)  # as the bag records it
    settings = fill_robot_properties(settings)
    # Every option is validated before the bag's directory is created.
    video_path = check_video_path(settings.video) if settings.video else None
    if settings.viewer:
        check_viewer_port(settings.viewer_port)
    policy = load_policy(settings.policy)
    terrain = make_terrain(settings.terrain, settings.seed)
    engine = EngineFactory.from_options(settings)
    engine.get_device()
    go2_settings = Go2Settings.from_options(settings)
    with compile_control_loop_concurrently():
        robot = VirtualGo2(
            terrain, settings.seed, go2_settings, engine, robot_model=settings.robot_model
        )
        warm_up_metrics()
    controller = _create_scripted_controller(policy, settings)
    bag_directory = create_bag_directory(settings.record) if settings.record else None

    simulation = Simulation.from_parts(controller, robot, settings.fault)
    with ExitStack() as stack:
        if video_path:
            stack.enter_context(record_video(simulation, terrain, video_path))
        if settings.viewer:
            stack.enter_context(attach_viewer(simulation, settings))
        stack.enter_context(attach_recorder(simulation, bag_directory, settings))
        summary: dict[str, Any] = dict(simulation.run())
    if summary["fault"]:
        fault = FaultCode.from_name(summary["fault"])
        logger.warning("stopped: %s", explain_fault(fault, robot.state.frame.temperature_c))
    return Outcome(summary, format_summary(summary), has_fall_or_fault(summary))


def _create_scripted_controller(policy: Policy, settings: PlayOptions) -> Controller:
    if warning := describe_limiting(settings.command or STRAIGHT_COMMAND, policy.info.commands):
        logger.warning("%s", warning)
    mode = ScenarioMode.SHOW if settings.viewer else ScenarioMode.WALK
    limits = SafetyLimits(suspended=settings.hung)
    config = make_loop_config(
        policy.info,
        mode,
        settings.command,
        settings.walk_duration_s,
        limits,
        load_calibration(settings),
    )
    return Controller.from_loop_config(policy, config)
