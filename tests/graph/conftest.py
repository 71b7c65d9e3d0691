"""Start the real processes, and observe them through their ROS interfaces."""

import contextlib
import json
import os
import signal
import subprocess
import time
import uuid
from pathlib import Path

import pytest
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from gsc_core.supervisor.states import State
from gsc_interfaces.msg import ControllerStatus

TIMEOUT_S = 240  # reached only by a failing test; the first run compiles
NODE_EXIT_TIMEOUT_S = 30  # for the nodes to exit after their launcher has exited


class ProcessGroup:
    """A command in a process group of its own, as in a terminal."""

    def __init__(self, argv, directory, stdin=subprocess.DEVNULL):
        self._marker = f"GSC_TEST_RUN={uuid.uuid4()}"
        self._stdout_path, self._stderr_path = (
            directory / f"{self._marker[-8:]}.{suffix}" for suffix in ("out", "log")
        )
        with self._stdout_path.open("w") as stdout_file, self._stderr_path.open("w") as log:
            command = ["env", self._marker, *map(str, argv)]
            self.process = subprocess.Popen(
                command, stdin=stdin, stdout=stdout_file, stderr=log, start_new_session=True
            )

    @property
    def log(self):
        return self._stderr_path.read_text() + self._stdout_path.read_text()

    def find_pids(self, name=""):
        """Return the PIDs of this run's live processes that match `name`, oldest first."""
        matches = []
        for directory in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):  # the process may exit during the scan
                is_descendant = self._marker.encode() in (directory / "environ").read_bytes()
                if is_descendant and name.encode() in (directory / "cmdline").read_bytes():
                    start_time = int(
                        (directory / "stat").read_text().rpartition(")")[2].split()[19]
                    )
                    matches.append((start_time, int(directory.name)))
        return [pid for _, pid in sorted(matches)]

    def send_sigint(self):
        os.killpg(self.process.pid, signal.SIGINT)

    def wait_for_exit(self):
        """Wait for every process to exit, and return the exit status and the parsed JSON."""
        status, deadline_s = self.process.wait(TIMEOUT_S), time.monotonic() + NODE_EXIT_TIMEOUT_S
        while self.find_pids():
            assert time.monotonic() < deadline_s, "a child process outlived its launcher"
            time.sleep(0.1)
        text = self._stdout_path.read_text()
        return status, json.loads(text) if text.startswith("{") else None


@pytest.fixture
def runs():
    runs = []
    yield runs
    for run in runs:
        for pid in run.find_pids():
            os.kill(pid, signal.SIGKILL)
        print(run.log)
    for run in runs:  # no process may compile or load a kernel once the robot can be armed
        assert "missing from the warm-up" not in run.log


@pytest.fixture
def start(runs, tmp_path, ros_domain):
    def start_command(*argv, **options):
        runs.append(ProcessGroup(argv, tmp_path, **options))
        return runs[-1]

    return start_command


@pytest.fixture
def sim(start, domain):
    def start_sim(*options):
        return start("gsc", "sim", "--json", "--domain", domain, *options)

    return start_sim


@pytest.fixture
def robot(sim, observer):
    """Provide a function that starts only the virtual Go2."""

    def start_robot(*options):
        run = sim("--robot-only", "--terrain", "flat", *options)
        observer.wait_until(lambda: "the virtual Go2 is on" in run.log)
        return run

    return start_robot


@pytest.fixture
def link(domain):
    return ("--interface", "lo", "--domain", domain)


@pytest.fixture
def go2(start, link):
    return lambda *options: start("gsc", "go2", *link, *options)


class GraphObserver:
    def __init__(self, context, runs):
        self._runs = runs
        self.node = rclpy.create_node("observer", context=context)
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(self.node)
        self.set_namespace("")

    def set_namespace(self, namespace):
        """Subscribe to, and call, the controller in `namespace`."""
        self._prefix = f"{namespace}/gsc"
        self.statuses = self.collect_messages(ControllerStatus, f"{self._prefix}/status", 1000)

    def collect_messages(self, message_type, topic, qos=10):
        messages = []
        self.node.create_subscription(message_type, topic, messages.append, qos)
        return messages

    def wait_until(self, condition):
        deadline_s = time.monotonic() + TIMEOUT_S
        while not condition():
            if all(run.process.poll() is not None for run in self._runs):
                deadline_s = min(deadline_s, time.monotonic() + NODE_EXIT_TIMEOUT_S)
            assert time.monotonic() < deadline_s
            self._executor.spin_once(0.01)

    def wait_for_state(self, state):
        self.wait_until(lambda: self.statuses and self.statuses[-1].state == state)

    def wait_loop_time(self, seconds):
        """Wait until the control loop's clock has advanced by `seconds`."""
        self.wait_until(lambda: self.statuses)
        end_s = self.statuses[-1].loop_time + seconds
        self.wait_until(lambda: self.statuses[-1].loop_time > end_s)

    def call_service(self, name):
        client = self.node.create_client(Trigger, f"{self._prefix}/{name}")
        self.wait_until(client.service_is_ready)
        future = client.call_async(Trigger.Request())
        self.wait_until(future.done)
        self.node.destroy_client(client)
        return future.result()

    def stand_up(self):
        """Request `stand` until the controller accepts, and wait for the standing state."""
        self.wait_for_state(State.PASSIVE)
        self.wait_until(lambda: self.call_service("stand").success)
        self.wait_for_state(State.STANDING)

    @contextlib.contextmanager
    def publish_periodically(self, topic, message):
        """Publish `message` at 100 Hz, since lockstep time can run faster than wall time."""
        publisher = self.node.create_publisher(type(message), topic, 1)
        timer = self.node.create_timer(0.01, lambda: publisher.publish(message))
        yield
        self.node.destroy_timer(timer)
        self.node.destroy_publisher(publisher)

    def wait_until_walking(self):
        self.wait_for_state(State.WALKING)
        self.wait_loop_time(0.5)


@pytest.fixture
def observer(ros_domain, runs):
    context = rclpy.Context()
    rclpy.init(
        context=context, domain_id=ros_domain, signal_handler_options=SignalHandlerOptions.NO
    )
    graph_observer = GraphObserver(context, runs)
    yield graph_observer
    graph_observer.node.destroy_node()
    rclpy.shutdown(context=context)
