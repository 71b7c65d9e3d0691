"""The ROS node that runs the policy once for each observation."""

import gc
import signal
import time

import numpy as np
from rclpy.node import Node

from gsc_core.config.faults import POLICY_FAULTS, POLICY_LATE_S, FaultSchedule
from gsc_core.config.nodes import PolicyParameters
from gsc_core.messages.policy_messages import (
    PolicyMessage,
    deserialize_observation,
    serialize_action,
)
from gsc_core.policy.inference import load_policy
from gsc_core.system.locks import acquire_node_lock
from gsc_core.system.realtime import POLICY_PRIORITY, request_realtime_priority
from gsc_core.system.signals import ShutdownSignal
from gsc_core.system.timeouts import POLICY_SHUTDOWN_DELAY_S, POLICY_SHUTDOWN_TIMEOUT_S
from gsc_interfaces.msg import Action, Observation
from gsc_ros.lifecycle import flush_publishers, start_node
from gsc_ros.parameters import read_parameters
from gsc_ros.polling_subscription import PollingSubscription

_POLL_PERIOD_S = 0.1
_NO_ACTION = np.zeros(0, np.float32)


class PolicyNode(Node):
    def __init__(self) -> None:
        super().__init__("gsc_policy_node")
        parameters = read_parameters(PolicyParameters, self)
        self._policy = load_policy(parameters.policy)
        self._policy.infer_action(0, np.zeros(self._policy.observation_size, np.float32))  # warm-up
        self._fault_plan = FaultSchedule(parameters.fault, POLICY_FAULTS)
        self._outputs_nan = False
        self._last_action_time_s = time.monotonic()
        self._publisher = self.create_publisher(Action, "gsc/action", 100)
        self._observations = PollingSubscription(self, Observation, "gsc/observation", 1, raw=True)

    def process_observation(self, timeout_s: float) -> None:
        if observation := deserialize_observation(self._observations.wait(timeout_s)):
            self._publish_action(observation)

    def should_exit(self, shutdown_elapsed_s: float) -> bool:
        """Return whether the controller has finished braking with the policy, or has timed out."""
        idle_s = min(shutdown_elapsed_s, time.monotonic() - self._last_action_time_s)
        return idle_s >= POLICY_SHUTDOWN_DELAY_S or shutdown_elapsed_s >= POLICY_SHUTDOWN_TIMEOUT_S

    def _publish_action(self, observation: PolicyMessage) -> None:
        action = _NO_ACTION  # the response to a probe, or to an observation for another policy file
        digest_matches = observation.policy_digest == self._policy.digest
        size_matches = len(observation.values) == self._policy.observation_size
        if observation.step and digest_matches and size_matches:
            action = self._policy.infer_action(observation.walk, observation.values)
            self._last_action_time_s = time.monotonic()
            walk_time_s = (observation.step - 1) * self._policy.interface.period_s
            for fault_name in self._fault_plan.pop_due_faults(walk_time_s):
                self._inject_fault(fault_name)
            if self._outputs_nan:
                action.fill(np.nan)
        message = PolicyMessage(self._policy.digest, action, observation.stamp_ns, observation.step)
        self._publisher.publish(serialize_action(message))

    def _inject_fault(self, fault_name: str) -> None:
        if fault_name == "policy-killed":
            signal.raise_signal(signal.SIGKILL)
        elif fault_name == "policy-late":
            time.sleep(POLICY_LATE_S)
        else:
            self._outputs_nan = True


def run(shutdown: ShutdownSignal) -> int:
    request_realtime_priority(POLICY_PRIORITY)  # first, so that the middleware's threads inherit it
    with start_node(PolicyNode) as (node, executor):
        gc.freeze()
        with acquire_node_lock(node.get_fully_qualified_name()):
            while not node.should_exit(shutdown.get_elapsed_s()):
                node.process_observation(_POLL_PERIOD_S)
                executor.spin_once(0.0)  # handles parameter requests between observations
        flush_publishers([node])
    return 0
