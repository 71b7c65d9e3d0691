"""The controller's ROS node. It starts the watchdog process, which forks the 1 kHz loop."""

import gc
import sys

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from gsc_core.config.nodes import ControllerParameters
from gsc_core.jit.progress import PROGRESS
from gsc_core.messages.bag_format import make_run_fields
from gsc_core.policy.inference import load_policy
from gsc_core.runtime.scenario import ScenarioMode
from gsc_core.runtime.warm_up import warm_up_controller_node
from gsc_core.supervisor.command_limits import cap_command_range
from gsc_core.supervisor.remote_input import KEY_HELP
from gsc_core.system.locks import acquire_node_lock
from gsc_core.system.process import start_module
from gsc_core.system.realtime import POLICY_PRIORITY, request_realtime_priority
from gsc_core.system.signals import ShutdownSignal
from gsc_core.unitree.link import acquire_robot_lock
from gsc_cpg_controller.parameters import create_channels
from gsc_cpg_controller.ros.relay import Relay
from gsc_ros.lifecycle import spin_in_thread, start_node
from gsc_ros.parameters import read_parameters

_GIL_SWITCH_INTERVAL_S = 0.0002  # the longest that a service call can delay an action


def run(shutdown: ShutdownSignal) -> int:
    with start_node(lambda: Node("gsc_cpg_controller")) as (node, executor):
        return _run_controller(node, executor, shutdown)


def _run_controller(node: Node, executor: SingleThreadedExecutor, shutdown: ShutdownSignal) -> int:
    parameters = read_parameters(ControllerParameters, node)
    policy = load_policy(parameters.policy)
    channels = create_channels(parameters, policy.info)
    robot_lock = acquire_robot_lock(parameters.interface, parameters.domain)
    with robot_lock, acquire_node_lock(node.get_fully_qualified_name()):
        watchdog = start_module(
            "gsc_cpg_controller.realtime.watchdog", channels.descriptors, robot_lock
        )
        if channels.setup.loop_config.scenario.mode == ScenarioMode.NONE:
            _warn_before_arming(
                node, bool(channels.setup.loop_config.controller_config.safety_limits.needs_remote)
            )
        warm_up_controller_node()
        PROGRESS.finish_warm_up()
        limits = cap_command_range(policy.info.commands, parameters.max_command)
        relay = Relay(
            node, channels, policy, make_run_fields(parameters, policy), limits, parameters.gamepad
        )
        with spin_in_thread(executor):
            # Only this thread, whose work is bounded, is real-time. Service callbacks must not be.
            if not parameters.lockstep:
                request_realtime_priority(POLICY_PRIORITY)
            sys.setswitchinterval(_GIL_SWITCH_INTERVAL_S)
            gc.freeze()
            return relay.run(watchdog, shutdown)


def _warn_before_arming(node: Node, has_remote: bool) -> None:
    node.get_logger().warning(
        "once the robot is taken over, every stop, L2+B too, works only through this computer: "
        "a pulled cable or a crash leaves the motors to the firmware, which may hold or go limp"
    )
    remote_help = f" or the remote ({KEY_HELP})" if has_remote else ""
    node.get_logger().info(
        f"nothing moves until you ask, with `gsc teleop`, the services{remote_help}"
    )
