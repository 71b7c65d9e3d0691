"""The virtual Go2's ROS node, which runs the robot process and reports ground truth and metrics."""

import json
import signal
import time
from contextlib import ExitStack, closing
from pathlib import Path

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rosgraph_msgs.msg import Clock

from gsc_core.config.nodes import BridgeParameters
from gsc_core.jit.progress import PROGRESS
from gsc_core.messages.bag_format import GROUND_TRUTH, RUN, make_run_fields
from gsc_core.metrics.summary import format_summary
from gsc_core.policy.inference import load_policy
from gsc_core.supervisor.fault_codes import FaultCode
from gsc_core.system.errors import RunError
from gsc_core.system.locks import acquire_instance_lock, acquire_node_lock
from gsc_core.system.process import is_failure, start_module, terminate_child
from gsc_core.system.signals import ShutdownSignal
from gsc_core.system.timeouts import RETRANSMISSION_TIMEOUT_S
from gsc_core.system.timing import ACTION_S, TICKS_PER_ACTION, TICKS_PER_STATE
from gsc_interfaces.msg import ControllerStatus, GroundTruth, RunInfo
from gsc_ros.lifecycle import flush_publishers, start_node
from gsc_ros.parameters import read_parameters
from gsc_ros.polling_subscription import take_all_messages
from gsc_ros.qos import LATCHED_QOS
from gsc_sim.go2.firmware import GroundTruthSample
from gsc_sim.go2.ground_truth import fill_ground_truth
from gsc_sim.run_metrics import RunMetrics
from gsc_sim.terrain import check_terrain
from gsc_sim.warm_up import warm_up_metrics
from gsc_sim_bridge.manual_controls import create_manual_controls
from gsc_sim_bridge.ros_viewer import connect_viewer
from gsc_sim_bridge.shared_channels import SharedChannels
from gsc_viewer.preconditions import check_viewer_port
from gsc_viewer.viewer import Viewer

_POLL_PERIOD_S = 0.1
_STATUS_TIMEOUT_MS = 300  # after it, the viewer shows the robot without a status
_QUEUE_DEPTH = 1000  # lockstep can run ahead of this node, and the metrics need every status


class BridgeNode(Node):
    def __init__(self) -> None:
        super().__init__("gsc_sim_bridge")
        self.parameters = read_parameters(BridgeParameters, self)
        check_terrain(self.parameters.terrain)
        self.viewer: Viewer | None = None
        self.channels = SharedChannels()
        self.channels.setup.options_json = json.dumps(self.parameters.to_dict(), default=str)
        self.channels.flags.suspended = self.parameters.hung
        create_manual_controls(self, self.channels)
        self._tick_offsets_ms = {0}  # every observed offset of the robot's tick from its time
        warm_up_metrics()
        PROGRESS.finish_warm_up()
        self._metrics, self._controller_has_ticked = RunMetrics(), False
        self._ground_truth, self._next_ground_truth_ms = GroundTruth(), 0
        self._run_info: RunInfo | None = RunInfo(**make_run_fields(self.parameters))
        self._clock_message = Clock(clock=self._ground_truth.stamp)
        self._ground_truth_publisher = self.create_publisher(
            GroundTruth, GROUND_TRUTH, _QUEUE_DEPTH
        )
        self._clock_publisher = self.create_publisher(Clock, "/clock", 10)
        self._status_subscription = self.create_subscription(
            ControllerStatus, "gsc/status", self._receive_statuses, _QUEUE_DEPTH
        )
        self.create_timer(ACTION_S, self._publish_ground_truth)

    def is_final_status_missing(self) -> bool:
        """Return whether this run's controller has sent statuses but not its final one."""
        finished = self.channels.flags.controller_finished or self.parameters.robot_only
        return self._controller_has_ticked and not finished

    def write_summary(self, simulator_died: bool) -> None:
        summary = self._metrics.get_summary() | self._metrics.get_rates()
        if not self.parameters.lockstep:  # timing metrics are meaningless in simulated time
            summary |= self._metrics.get_timing()
        if not summary["states"]:
            return  # the run never started
        if not summary["fault"] and self.is_final_status_missing():
            summary["fault"] = (
                "simulator_killed" if simulator_died else str(FaultCode.CONTROLLER_KILLED)
            )
        if self.parameters.summary_file:
            Path(self.parameters.summary_file).write_text(json.dumps(summary))
        else:
            self.get_logger().info(f"summary\n{format_summary(summary)}")

    def _publish_ground_truth(self) -> None:
        flags = self.channels.flags
        if not flags.may_start:
            flags.may_start = (
                not self.parameters.lockstep or self.count_publishers("gsc/status") > 0
            )
        if (sample := self.channels.samples.take_newest()) is None:
            return
        self._tick_offsets_ms.add(int(sample.tick_ms - sample.time_ms) % 2**32)
        # Publish one message per 10 ms of robot time, at any lockstep speed.
        for time_ms in range(self._next_ground_truth_ms, sample.time_ms + 1, TICKS_PER_ACTION):
            self._next_ground_truth_ms = time_ms + TICKS_PER_ACTION
            if (
                pending_sample := self.channels.samples.get(time_ms // TICKS_PER_STATE)
            ) is not None:
                fill_ground_truth(self._ground_truth, pending_sample, int(flags.start_ns))
                self._clock_publisher.publish(self._clock_message)
                self._ground_truth_publisher.publish(self._ground_truth)
                status_timed_out = (
                    not self.parameters.lockstep
                    and time_ms > flags.last_status_ms + _STATUS_TIMEOUT_MS
                )
                if self.viewer and status_timed_out:
                    self.viewer.show_sample(pending_sample, None)
        if self._run_info and self._next_ground_truth_ms:
            self._run_info.stamp = self._ground_truth.stamp
            self.create_publisher(RunInfo, RUN, LATCHED_QOS).publish(self._run_info)
            self._run_info = None

    def _receive_statuses(self, status: ControllerStatus) -> None:
        """Process `status` and all queued statuses. One per callback would lose some under load."""
        self._update_metrics(status)
        for queued_status in take_all_messages(self._status_subscription):
            self._update_metrics(queued_status)

    def _update_metrics(self, status: ControllerStatus) -> None:
        self._controller_has_ticked = bool(status.ticks)
        flags = self.channels.flags
        if (sample := self._find_sample(status.robot_tick)) is not None:
            self._metrics.add_status(status, sample.truth)
            if self.viewer:
                self.viewer.show_sample(sample, status)
            if status.state == ControllerStatus.WALKING and not flags.walk_start_ms:
                flags.walk_start_ms = sample.time_ms
            flags.last_status_ms = sample.time_ms
        flags.controller_finished = status.finished

    def _find_sample(self, tick_ms: int) -> GroundTruthSample | None:
        """Return the latest sample with `tick_ms`, which can recur after the tick wraps."""
        times_ms = ((tick_ms - offset_ms) % 2**32 for offset_ms in self._tick_offsets_ms)
        for time_ms in sorted(times_ms, reverse=True):
            sample = self.channels.samples.get(time_ms // TICKS_PER_STATE)
            if sample is not None and sample.tick_ms == tick_ms:
                return sample
        return None


def run(shutdown: ShutdownSignal) -> int:
    with start_node(BridgeNode) as (node, executor):
        returncode = _run_robot_process(node, executor, shutdown)
        simulator_died = returncode != 0 and (is_failure(returncode) or not shutdown.requested)
        deadline_s = time.monotonic() + (0.0 if simulator_died else RETRANSMISSION_TIMEOUT_S)
        while node.is_final_status_missing() and time.monotonic() < deadline_s:
            executor.spin_once(_POLL_PERIOD_S)
        node.write_summary(simulator_died)
        flush_publishers([node])
    if simulator_died and returncode < 0:
        raise RunError(f"the simulator died of {signal.Signals(-returncode).name}")
    return max(returncode, 0)


def _run_robot_process(
    node: BridgeNode, executor: SingleThreadedExecutor, shutdown: ShutdownSignal
) -> int:
    """Spin `executor` until the robot process exits, and return that process's exit status."""
    lock_name = f"simulated robot on DDS domain {node.parameters.domain}"
    robot_lock = acquire_instance_lock(lock_name, "stop it, or use another domain")
    with robot_lock, acquire_node_lock(node.get_fully_qualified_name()), ExitStack() as stack:
        if node.parameters.viewer:
            check_viewer_port(node.parameters.viewer_port)
            commands = load_policy(node.parameters.policy).info.commands
            node.viewer = stack.enter_context(closing(Viewer(node.parameters, commands)))
            stack.enter_context(connect_viewer(node.viewer))
        robot = start_module("gsc_sim_bridge.robot_process", [node.channels.descriptor], robot_lock)
        while robot.poll() is None:
            executor.spin_once(_POLL_PERIOD_S)
            if shutdown.requested:
                terminate_child(robot)  # SIGTERM makes it exit after the controller
    return robot.returncode
