"""Selects the velocity command: a gamepad overrides the keyboard, and both override `cmd_vel`.

The override lasts until walking is enabled again, so that a planner cannot move a robot that an
operator has just stopped.
"""

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from rclpy.node import Node
from sensor_msgs.msg import Joy

from gsc_core.jit.vector import Triple
from gsc_core.runtime.operator_input import VelocityCommand
from gsc_core.supervisor.command_limits import COMMAND_TIMEOUT_S, scale_sticks
from gsc_core.supervisor.remote_input import normalize_stick
from gsc_cpg_controller.shared_channels import SharedChannels
from gsc_ros.polling_subscription import PollingSubscription

_TWIST_TYPES = {"geometry_msgs/msg/Twist": Twist, "geometry_msgs/msg/TwistStamped": TwistStamped}
_GRAPH_CHECK_PERIOD_S = 0.1


class CommandMux:
    def __init__(
        self, node: Node, channels: SharedChannels, gamepad_indices: Sequence[int]
    ) -> None:
        self._node, self._channels, self._command = node, channels, VelocityCommand.zeros()
        self._deadman_button, *self._axes = gamepad_indices
        self._joy = PollingSubscription(node, Joy, "joy")
        self._keyboard = PollingSubscription(node, Twist, "gsc/teleop")
        self._cmd_vel = PollingSubscription(node, Twist, "cmd_vel")
        self._deadman_was_held = False
        self._centred_axes: set[int] = set()
        self._overridden = False
        self._last_joy_time_s = self._last_graph_check_s = -math.inf

    def forward_command(self) -> None:
        now_s = time.monotonic()
        manual_velocity, planner_velocity = self._take_joy_velocity(), _take_velocity(self._cmd_vel)
        keyboard_velocity = _take_velocity(self._keyboard)
        if manual_velocity is not None:
            self._last_joy_time_s = now_s
        elif now_s - self._last_joy_time_s > COMMAND_TIMEOUT_S:
            manual_velocity = keyboard_velocity
        self._overridden |= manual_velocity is not None
        if self._overridden and planner_velocity is not None:
            self._node.get_logger().warning(
                "cmd_vel is overridden, until walking is enabled again", throttle_duration_sec=10.0
            )
        if (velocity := manual_velocity if self._overridden else planner_velocity) is not None:
            self._command.velocity[:] = velocity
            self._channels.commands.put(self._command)
        if now_s - self._last_graph_check_s > _GRAPH_CHECK_PERIOD_S:
            self._last_graph_check_s = now_s
            self._match_publisher_type()

    def clear_override(self) -> None:
        self._overridden = False

    def _take_joy_velocity(self) -> Triple | None:
        """Return the gamepad's velocity while the deadman button is held, and zero on release."""
        if (joy := self._joy.take()) is None:
            return None
        has_inputs = self._deadman_button < len(joy.buttons) and max(self._axes) < len(joy.axes)
        if not has_inputs:
            self._node.get_logger().warning(
                "joy is missing a button or axis that `gamepad` names", once=True
            )
        was_held = self._deadman_was_held
        held = has_inputs and bool(joy.buttons[self._deadman_button])
        self._deadman_was_held = held
        if has_inputs:
            self._centred_axes.update(a for a in self._axes if not normalize_stick(joy.axes[a]))
        if held:
            return self._convert_sticks([self._read_axis(joy, axis) for axis in self._axes])
        return (0.0, 0.0, 0.0) if was_held else None

    def _read_axis(self, joy: Joy, axis: int) -> float:
        """Return zero until `axis` has been centred, since it may be a trigger that rests at 1."""
        if axis in self._centred_axes:
            return float(joy.axes[axis])
        self._node.get_logger().warning(
            f"joy axis {axis} is ignored until it is centred; if it is a trigger, set `gamepad`",
            throttle_duration_sec=10.0,
        )
        return 0.0

    def _convert_sticks(self, sticks: list[float]) -> Triple:
        velocity, limits = np.zeros(3), self._channels.setup.loop_config.controller_config.commands
        scale_sticks(np.array([normalize_stick(stick) for stick in sticks]), limits, velocity)
        return velocity[0], velocity[1], velocity[2]

    def _match_publisher_type(self) -> None:
        """Subscribe to `cmd_vel` with its publishers' type, since a node can use only one type."""
        publishers = self._node.get_publishers_info_by_topic(self._cmd_vel.topic)
        message_types = {
            _TWIST_TYPES[info.topic_type] for info in publishers if info.topic_type in _TWIST_TYPES
        }
        if len(message_types) > 1:
            self._node.get_logger().warning(
                f"cmd_vel has publishers of two types; "
                f"subscribing as {self._cmd_vel.message_type.__name__}",
                throttle_duration_sec=10.0,
            )
        elif message_types and self._cmd_vel.message_type not in message_types:
            self._cmd_vel.close()
            self._cmd_vel = PollingSubscription(self._node, message_types.pop(), "cmd_vel")


def _take_velocity(subscription: PollingSubscription) -> Triple | None:
    message: Any = subscription.take()
    if message is None:
        return None
    twist = message.twist if isinstance(message, TwistStamped) else message
    return twist.linear.x, twist.linear.y, twist.angular.z
