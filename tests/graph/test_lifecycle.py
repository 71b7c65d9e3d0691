"""Test that a node's executor thread always ends."""

import threading
import time

import pytest
from rclpy.executors import SingleThreadedExecutor

from gsc_ros.lifecycle import spin_in_thread


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_spin_thread_ends_if_it_is_stopped_just_before_it_waits(observer):
    node, is_preparing = observer.node, threading.Event()

    class SlowExecutor(SingleThreadedExecutor):
        def get_nodes(self):  # rclpy calls this between its shutdown check and its wait
            is_preparing.set()
            time.sleep(0.05)
            return [node]

    thread_count = threading.active_count()
    with spin_in_thread(SlowExecutor(context=node.context)):
        is_preparing.wait()
    assert threading.active_count() == thread_count
