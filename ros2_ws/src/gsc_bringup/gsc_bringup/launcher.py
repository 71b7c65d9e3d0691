"""Run a graph's installed executables without launch_ros, and wait for all of them to exit."""

import errno
import json
import logging
import os
import signal
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from ament_index_python.packages import get_package_prefix

from gsc_bringup.graph import STARTUP_FAILURE_MESSAGE, Graph, NodeSpec, build_sim_graph
from gsc_core.config.commands import SimOptions
from gsc_core.system.files import describe_os_error, expand_home
from gsc_core.system.process import STARTUP_FILE_VARIABLE, is_failure, log_fatal_signal, start_child
from gsc_core.system.shared_memory import create_memory_file
from gsc_core.system.signals import FORCE_SHUTDOWN_SIGNAL, ShutdownSignal
from gsc_core.system.timeouts import GRAPH_EXIT_TIMEOUT_S

logger = logging.getLogger(__name__)

_POLL_PERIOD_S = 0.05
_LOG_FORMAT = {"RCUTILS_CONSOLE_OUTPUT_FORMAT": "[{name}] {message}"}


def run_sim_graph(options: SimOptions) -> tuple[int, dict[str, Any] | None]:
    """Run a simulation, and return its exit status and its summary, if it produced one."""
    # Unlike a pipe, an inherited memory file cannot block the bridge or break when we are killed.
    descriptor = create_memory_file("summary")
    with os.fdopen(descriptor) as summary_file:
        graph = build_sim_graph(options, summary_file=f"/proc/self/fd/{descriptor}")
        status = run_graph(graph, [descriptor])
        return status, json.loads(summary_file.read() or "null")


def run_graph(graph: Graph, descriptors: Sequence[int] = ()) -> int:
    """Run `graph` until a required node exits or a signal arrives; return the highest status.

    The nodes inherit `descriptors`.
    """
    logger.info("starting")
    shutdown = ShutdownSignal(debounce_s=0.0)  # only the terminal signals this process
    environment = _LOG_FORMAT | dict(os.environ) | graph.environment
    ros_arguments = _get_logging_arguments()
    with os.fdopen(startup_fd := create_memory_file("startup")):
        environment[STARTUP_FILE_VARIABLE] = f"/proc/self/fd/{startup_fd}"
        running = {
            _start_node(node, ros_arguments, [*descriptors, startup_fd], environment): node
            for node in graph.nodes
        }
        has_lost_policy_node = False
        status, required_node_exited = 0, False
        deadline_s: float | None = None
        while running:
            time.sleep(_POLL_PERIOD_S)
            for process in [process for process in running if process.poll() is not None]:
                node = running.pop(process)
                required_node_exited |= node.required
                status = max(status, _get_exit_status(node, process.returncode))
                has_lost_policy_node |= node.required_for_startup
            is_stopping = required_node_exited or shutdown.requested
            if has_lost_policy_node and not is_stopping and not os.fstat(startup_fd).st_size:
                logger.error(STARTUP_FAILURE_MESSAGE)
                status, required_node_exited = max(status, 1), True
            if deadline_s is None and (required_node_exited or shutdown.requested):
                deadline_s = time.monotonic() + GRAPH_EXIT_TIMEOUT_S
                _send_signal(running, signal.SIGTERM)
                if not required_node_exited:
                    logger.info("stopping; a second Ctrl-C damps the robot")
            if shutdown.forced:
                shutdown.forced = False
                _send_signal(running, FORCE_SHUTDOWN_SIGNAL)
            if deadline_s is not None and time.monotonic() > deadline_s:
                _send_signal(running, signal.SIGKILL)
    return status


def _start_node(
    node: NodeSpec, ros_arguments: list[str], descriptors: list[int], environment: dict[str, str]
) -> subprocess.Popen[bytes]:
    """Start `node` with its parameters in a memory file, which a kill cannot leave behind."""
    executable = Path(get_package_prefix(node.package), "lib", node.package, node.executable)
    with os.fdopen(descriptor := create_memory_file("parameters"), "w") as file:
        yaml.safe_dump({"/**": {"ros__parameters": node.parameters}}, file)
        file.flush()
        command = [str(executable), *node.arguments, "--ros-args", *ros_arguments]
        command += ["--params-file", f"/proc/self/fd/{descriptor}"]
        return start_child(command, [*descriptors, descriptor], environment)


def _get_logging_arguments() -> list[str]:
    """Return the argument that disables ROS's log files if ROS would fail to create them."""
    default = Path(os.environ.get("ROS_HOME") or "~/.ros", "log")
    directory = expand_home(os.environ.get("ROS_LOG_DIR") or str(default))
    try:
        directory.mkdir(parents=True, exist_ok=True)
        if not os.access(directory, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    except OSError as error:
        logger.warning(
            "ROS writes no log files: %s (ROS_LOG_DIR sets the path)",
            describe_os_error(error, directory),
        )
        return ["--disable-external-lib-logs"]
    return []


def _get_exit_status(node: NodeSpec, returncode: int) -> int:
    if not is_failure(returncode):
        return 0
    log_fatal_signal(node.package, returncode)  # otherwise the node has printed its own error
    return max(returncode, 1) if node.affects_exit_status else 0


def _send_signal(
    running: dict[subprocess.Popen[bytes], NodeSpec], signal_number: signal.Signals
) -> None:
    for process in running:
        process.send_signal(signal_number)
