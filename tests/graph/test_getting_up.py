"""Get up after a fall through the graph, and read the recording of it."""

import os
import subprocess

import pytest

from gsc_cli.main import run
from gsc_core.supervisor.states import State


@pytest.mark.slow
def test_service_remote_and_teleop_recover_toppled_robot(sim, observer, start, tmp_path):
    bag_path, report_path = tmp_path / "bag", tmp_path / "report"
    graph = sim("--teleop", "--lockstep", "--terrain", "flat", "--record", bag_path)

    def rehearse(action):
        rehearsal = start("gsc", "rehearse", action)
        observer.wait_until(lambda: rehearsal.process.poll() is not None)
        assert rehearsal.wait_for_exit()[0] == 0

    def press_teleop_key():
        teleop = start("gsc", "teleop", stdin=subprocess.PIPE)
        observer.wait_until(lambda: "U get up after a fall" in teleop.log)
        os.write(teleop.process.stdin.fileno(), b"U")

    observer.wait_for_state(State.STANDING)
    for request_recovery in (
        lambda: observer.call_service("recover"),
        lambda: rehearse("L2+X"),
        press_teleop_key,
    ):
        rehearse("topple")
        observer.wait_for_state(State.DAMPING)
        assert "request recover" in observer.call_service("reset").message
        request_recovery()
        observer.wait_for_state(State.STANDING)
    graph.send_sigint()
    summary = graph.wait_for_exit()[1]
    assert summary["states"].count("recovering") == 3
    assert summary["falls"] == 3

    assert run(["replay", str(bag_path)]) == 0
    run(["analyze", str(bag_path), "--out", str(report_path)])
    assert (report_path / "events.csv").read_text().count("recovering") == 3
