"""Compare the delay from an observation to its applied action with that of two plain nodes."""

import multiprocessing
import os
import time
from typing import Any

import numpy as np

from gsc_benchmarks import Comparison
from gsc_benchmarks.sim_process import ROBOT_READY, WALKING, run_in_new_process, start_simulation
from gsc_core.controller.observation import MAX_OBSERVATION_SIZE
from gsc_core.metrics.histogram import Histogram
from gsc_core.policy.inference import load_policy
from gsc_core.system.middleware import configure_ros_discovery, set_heartbeat_profile
from gsc_core.system.realtime import POLICY_PRIORITY, request_realtime_priority
from gsc_core.system.timing import ACTION_S, TICK_S, TICKS_PER_ACTION

_POLICY = "paper"  # the same network on both sides


def run_benchmark(seconds: float = 20.0) -> dict[str, Comparison]:
    """Measure both sides at one priority and with one DDS profile, each beside a virtual Go2."""
    walk_options = ("--policy", _POLICY, "--seconds", seconds, "--command", 1, 0, 0)
    with start_simulation(WALKING, *walk_options) as graph:
        measured = graph.read_summary()
    with start_simulation(ROBOT_READY, "--robot-only") as robot:
        baseline = _time_baseline(robot.ros_domain, seconds)
    rows = {
        "policy-latency": ("p99", "two plain rclpy nodes with a 1 kHz timer"),
        "policy-latency-median": ("median", "the same"),
        "policy-latency-fifo": ("p99", "the same"),  # a name that earlier releases report
    }
    return {
        name: Comparison(
            measured[f"action_delay_{key}_us"],
            baseline[f"delay_{key}_us"],
            f"us, {key}",
            description,
        )
        for name, (key, description) in rows.items()
    }


def _time_baseline(ros_domain: int, seconds: float) -> dict[str, float]:
    spawn = multiprocessing.get_context("spawn")
    policy_process = spawn.Process(target=_run_policy_node, args=(ros_domain,), daemon=True)
    policy_process.start()
    try:
        return run_in_new_process(_run_controller_node, ros_domain, seconds)
    finally:
        policy_process.terminate()
        policy_process.join()


def _create_node(name: str, ros_domain: int) -> tuple[Any, Any]:
    import rclpy

    os.environ["ROS_DOMAIN_ID"] = str(ros_domain)
    configure_ros_discovery(open_ros=False)
    request_realtime_priority(POLICY_PRIORITY)
    with set_heartbeat_profile():
        rclpy.init(signal_handler_options=rclpy.signals.SignalHandlerOptions.NO)
        return rclpy, rclpy.create_node(name)


def _run_policy_node(ros_domain: int) -> None:
    from gsc_interfaces.msg import Action, Observation

    rclpy, node = _create_node("plain_policy", ros_domain)
    policy, publisher = load_policy(_POLICY), node.create_publisher(Action, "action", 1)

    def on_observation(observation: Observation) -> None:
        values = policy.infer_action(1, np.asarray(observation.values))
        publisher.publish(Action(step=observation.step, values=values.tolist()))

    node.create_subscription(Observation, "observation", on_observation, 1)
    rclpy.spin(node)


def _run_controller_node(ros_domain: int, seconds: float) -> dict[str, float]:
    """Return the delays of a 1 kHz timer with no robot link, controller or other topic."""
    from gsc_interfaces.msg import Action, Observation

    rclpy, node = _create_node("plain_controller", ros_domain)
    publisher, done = node.create_publisher(Observation, "observation", 1), rclpy.Future()
    sent_s: list[float] = []
    arrived: list[Action] = []
    delays_s: list[float] = []
    ticks = 0

    def on_timer() -> None:
        nonlocal ticks
        now_s = time.monotonic()
        if arrived:
            delays_s.append(now_s - sent_s[arrived[-1].step])
            arrived.clear()
        if ticks % TICKS_PER_ACTION == 0:
            publisher.publish(Observation(step=len(sent_s), values=[0.0] * MAX_OBSERVATION_SIZE))
            sent_s.append(now_s)
        ticks += 1
        if len(delays_s) * ACTION_S >= seconds:
            done.set_result(None)

    node.create_subscription(Action, "action", arrived.append, 1)
    node.create_timer(TICK_S, on_timer)
    rclpy.spin_until_future_complete(node, done)
    delays = Histogram()
    delays.add_durations(np.array(delays_s[1:]))  # the first warms the network up
    return delays.get_metrics("delay")
