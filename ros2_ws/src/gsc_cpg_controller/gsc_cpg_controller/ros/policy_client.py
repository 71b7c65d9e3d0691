"""The controller's client of the policy node: it publishes observations and receives actions.

For an adaptive policy it also runs the standby session, which acts when the policy node does not.
"""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from rclpy.context import Context
from rclpy.node import Node

from gsc_core.jit.records import Floats32
from gsc_core.messages.policy_messages import (
    PolicyMessage,
    deserialize_action,
    serialize_observation,
)
from gsc_core.policy.inference import Policy
from gsc_core.runtime.inputs import Action, ActionSource, Observation
from gsc_core.runtime.standby import StandbySwitch
from gsc_core.system.realtime import POLICY_PRIORITY, request_realtime_priority
from gsc_core.system.timing import ACTION_S
from gsc_cpg_controller.shared_channels import SharedChannels
from gsc_interfaces import msg
from gsc_ros.polling_subscription import PollingSubscription

_PROBE_PERIOD_S = 0.1
_RESPONSE_TIMEOUT_S = 1.0


class PolicyClient:
    def __init__(self, node: Node, channels: SharedChannels, policy: Policy) -> None:
        digest, interface = policy.digest, policy.interface
        self.mismatched_digest = ""  # set if the policy node loaded a different file
        self.has_responded = False
        self._channels, self._digest = channels, digest
        self._lockstep = bool(channels.setup.lockstep)
        self._standby = policy.clone() if policy.info.is_adaptive else None
        self._standby_switch = StandbySwitch()
        self._observation_size = interface.observation_size
        self._action_size = interface.action_size
        self._action = Action.zeros()
        probe_values = np.zeros(self._observation_size, np.float32)
        self._observation = PolicyMessage(digest, probe_values, 0, 0)  # the last one published
        self._probe = serialize_observation(self._observation)
        with ThreadPoolExecutor() as pool:
            self.node = pool.submit(_create_private_node, node, self._lockstep).result()
        resolve_topic = node.resolve_topic_name
        self._publisher = self.node.create_publisher(
            msg.Observation, resolve_topic("gsc/observation"), 100
        )
        self._actions = PollingSubscription(
            self.node, msg.Action, resolve_topic("gsc/action"), 1, raw=True
        )
        self._last_send_time_s = self._last_response_time_s = -float("inf")

    def forward_observation(self) -> None:
        """Publish a new observation, if there is one, and wait up to `ACTION_S` for its action."""
        if (observation := self._channels.observations.take_newest()) is None:
            self._forward_action(self._actions.take())
            self._check_liveness()
            return
        late_response = self._actions.take()  # first, so that it answers an earlier observation
        message = self._make_message(observation)
        self._publisher.publish(serialize_observation(message))
        self._last_send_time_s = time.monotonic()
        self._forward_action(late_response)
        if self._select_source(message) != ActionSource.POLICY_NODE:
            return
        while (remaining_s := self._last_send_time_s + ACTION_S - time.monotonic()) > 0.0:
            if self._forward_action(self._actions.wait(remaining_s)) == message.step:
                return

    def close(self) -> None:
        self.node.destroy_node()
        self.node.context.shutdown()

    def _make_message(self, observation: Observation) -> PolicyMessage:
        time_s, step, walk, values = observation.item()  # type: ignore[attr-defined]
        stamp_ns = self._channels.compute_stamp_ns(time_s)
        return PolicyMessage(self._digest, values[: self._observation_size], stamp_ns, step, walk)

    def _select_source(self, observation: PolicyMessage) -> ActionSource:
        """Return the source of the action for `observation`, and send it if it is the standby."""
        if self._standby is None:
            return ActionSource.POLICY_NODE
        self._observation, step = observation, observation.step
        source = self._standby_switch.select_source(observation.walk, step)
        if source != ActionSource.POLICY_NODE:
            values = self._standby.infer_action(observation.walk, observation.values)
            self._send_action(step, values, source)
        return source

    def _check_liveness(self) -> None:
        """Probe the policy node, whose response shows that it is connected and warmed up."""
        now_s = time.monotonic()
        if now_s - self._last_send_time_s > _PROBE_PERIOD_S and not (
            self._lockstep and self.has_responded
        ):
            self._publisher.publish(self._probe)
            self._last_send_time_s = now_s
        responded_recently = (
            self._lockstep or now_s - self._last_response_time_s < _RESPONSE_TIMEOUT_S
        )
        self._channels.flags.policy_ready = self.has_responded and responded_recently

    def _forward_action(self, data: bytes | None) -> int | None:
        """Forward the action in `data` to the loop; return its step, or None if rejected."""
        if (message := deserialize_action(data)) is None:
            return None
        if message.policy_digest != self._digest:
            self.mismatched_digest = message.policy_digest or "unknown"
            return None
        if message.step and len(message.values) == self._action_size:
            self._handle_node_action(message.step, message.values)
        self.has_responded, self._last_response_time_s = True, time.monotonic()
        return message.step

    def _handle_node_action(self, step: int, values: Floats32) -> None:
        if self._standby is None:
            self._send_action(step, values, ActionSource.POLICY_NODE)
        elif step <= self._observation.step:
            self._standby_switch.record_node_response(step)
            if self._action.step < step == self._observation.step:
                self._send_action(step, values, ActionSource.POLICY_NODE)
                # This keeps the standby's hidden state current, and does not delay the action.
                self._standby.infer_action(self._observation.walk, self._observation.values)

    def _send_action(self, step: int, values: Floats32, source: ActionSource) -> None:
        self._action.step, self._action.source = step, source.value
        self._action.values[: self._action_size] = values
        self._channels.actions.put(self._action)
        if self._lockstep:
            self._channels.loop_event.notify()


def _create_private_node(parent_node: Node, lockstep: bool) -> Node:
    """Return a hidden node in a separate context, which has its own middleware threads.

    Those threads inherit this thread's real-time priority and carry no other topic's traffic.
    """
    if not lockstep:
        request_realtime_priority(POLICY_PRIORITY)
    context = Context()
    context.init([], initialize_logging=False)
    return Node(
        f"_{parent_node.get_name()}_policy_channel",
        context=context,
        namespace=parent_node.get_namespace(),
        enable_rosout=False,
        start_parameter_services=False,
    )
