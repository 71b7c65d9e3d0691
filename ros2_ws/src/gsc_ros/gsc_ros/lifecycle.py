"""Start, spin and shut down a ROS node."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import rclpy
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from gsc_core.system.stale_files import delete_stale_segments, mark_own_segments
from gsc_core.system.timeouts import RETRANSMISSION_TIMEOUT_S
from gsc_ros.parameters import init_ros


@contextmanager
def start_node[N: Node](
    create_node: Callable[[], N], ros_argv: Sequence[str] | None = None
) -> Iterator[tuple[N, SingleThreadedExecutor]]:
    """Initialise rclpy, yield the result of `create_node` and its executor, and shut them down.

    `ros_argv` defaults to the command line.
    """
    delete_stale_segments()
    init_ros(ros_argv=ros_argv)
    node, executor = create_node(), SingleThreadedExecutor()
    mark_own_segments()
    executor.add_node(node)
    try:
        yield node, executor
    finally:
        node.destroy_node()
        rclpy.shutdown()


@contextmanager
def spin_in_thread(executor: SingleThreadedExecutor) -> Iterator[None]:
    """Run the callbacks of `executor` on a new thread for the duration of the block."""
    mark_own_segments()  # the controller has created a second context by now
    should_stop = threading.Event()

    def spin() -> None:
        while not should_stop.is_set():
            executor.spin_once()

    thread = threading.Thread(target=spin)
    thread.start()
    try:
        yield
    finally:
        # `shutdown` destroys the guard that wakes the thread, which could then wait forever.
        executor.create_task(should_stop.set)
        thread.join()
        executor.shutdown()


def flush_publishers(nodes: Sequence[Node]) -> None:
    """Wait until subscribers acknowledge all that `nodes` published, or the timeout expires.

    Fast DDS drops messages that a busy subscriber has not read, and only a live publisher can
    retransmit them. A killed subscriber never acknowledges.
    """
    deadline_s = time.monotonic() + RETRANSMISSION_TIMEOUT_S
    for publisher in [publisher for node in nodes for publisher in node.publishers]:
        publisher.wait_for_all_acked(Duration(seconds=max(deadline_s - time.monotonic(), 0.0)))
