"""Tests `gsc play --viewer` through a client of the page."""

import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from factories import make_simulation
from gsc_cli.main import run
from gsc_core.config.option_groups import ViewerOptions
from gsc_core.policy.inference import load_policy
from gsc_core.runtime.scenario import ScenarioMode
from gsc_core.system.errors import InputError, RunError
from gsc_viewer.observers import attach_viewer
from gsc_viewer.page.controls import compute_slider_range
from page_client import TIMEOUT_S, PageClient, find_free_port, wait_until

FORWARD_SLIDER, TURN_SLIDER = "Forward, m/s", "Turn left, rad/s"
BASE_NODE = "/world/base_link"


class PlayProcess:
    def __init__(self, options):
        self.port = find_free_port()
        command = ["gsc", "play", "--json", "--viewer", "--viewer-port", str(self.port), *options]
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    def open_page(self):
        assert self.process.stderr.readline() == f"gsc: watch at http://127.0.0.1:{self.port}\n"
        return PageClient(self.port)

    def wait_for_exit(self):
        stdout, stderr = self.process.communicate(timeout=TIMEOUT_S)
        assert "Traceback" not in stderr
        return self.process.returncode, json.loads(stdout)


@pytest.fixture
def play_launcher():
    runs = []

    def start_play(*options):
        runs.append(PlayProcess(options))
        return runs[-1]

    yield start_play
    for play_process in runs:
        play_process.process.kill()
        play_process.process.communicate()


def get_child_pids():
    return set(map(int, Path("/proc/thread-self/children").read_text().split()))


def get_listening_addresses(port):
    tables = (Path("/proc/net", name) for name in ("tcp", "tcp6"))
    rows = [
        row.split() for table in tables if table.exists() for row in table.read_text().splitlines()
    ]
    return [
        row[1].partition(":")[0] for row in rows if row[3] == "0A" and row[1][-4:] == f"{port:04X}"
    ]


def test_viewer_shows_the_run_and_does_not_change_its_summary(play_launcher, capsys):
    options = ("--seconds", "2", "--seed", "3")
    play_process = play_launcher(*options)
    page = play_process.open_page()
    assert get_listening_addresses(play_process.port) == ["0100007F"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert b"<html" in opener.open(f"http://127.0.0.1:{play_process.port}").read().lower()
    markers = [name for name in page.nodes if name.endswith("/contact")]
    wait_until(lambda: sum(page.nodes[marker]["visible"] for marker in markers) == 2)  # a trot
    status, summary = play_process.wait_for_exit()
    assert page.nodes[BASE_NODE]["position"][0] > 1
    assert "the run has ended" in page.texts[-1]
    assert get_listening_addresses(play_process.port) == []

    assert run(["play", "--json", *options]) == status == 0
    assert json.loads(capsys.readouterr().out) == summary


def test_viewer_paces_the_simulation_to_the_clock(monkeypatch):
    clock = SimpleNamespace(time_s=0.0)
    clock.monotonic = lambda: clock.time_s
    clock.sleep = lambda duration_s: setattr(clock, "time_s", clock.time_s + duration_s)
    monkeypatch.setattr("gsc_core.system.realtime.time", clock)
    simulation = make_simulation()
    with attach_viewer(simulation, ViewerOptions(viewer_port=find_free_port())):
        simulation.run(1.0)
    assert clock.time_s == pytest.approx(1.0)


def test_controls_override_scenario_until_sigint(play_launcher):
    play_process = play_launcher("--terrain", "flat", "--command", "0.5", "0", "0")
    page = play_process.open_page()
    page.wait_for_command(0.5, 0, 0)
    page.set_value(FORWARD_SLIDER, 1.0)
    page.press_key("A")
    page.wait_for_command(1.0, 0, 0.2)
    page.set_value("Stop", True)
    page.wait_for_text("<b>standing</b>")
    assert page.get_value(FORWARD_SLIDER) == 0
    assert page.get_value(TURN_SLIDER) == 0
    page.send_request("Stand")
    page.wait_for_text("until Walk is pressed")
    page.send_request("Recover")
    page.wait_for_text("cannot recover while standing")
    page.send_request("Lie down")
    page.wait_for_text("<b>passive</b>")
    page.send_request("Walk")
    page.wait_for_text("cannot walk while passive")
    play_process.process.send_signal(signal.SIGINT)
    status, summary = play_process.wait_for_exit()
    assert status == 0
    assert summary["states"][-3:] == ["standing", "lying_down", "passive"]


def test_sliders_end_at_the_range_of_the_policy(play_launcher):
    page = play_launcher("--policy", "paper").open_page()
    commands = load_policy("paper").info.commands
    wait_until(lambda: TURN_SLIDER in page.ranges)
    assert page.ranges[FORWARD_SLIDER] == (0, commands.high[0])
    assert page.ranges[TURN_SLIDER] == (commands.low[2], commands.high[2])


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ((-0.7, 2.3), (-0.7, 2.3, 0.1)),
        ((-0.35, 0.5), (-0.35, 0.5, 0.05)),
        ((0.6, 1.13), (0.0, 1.13, 0.01)),
        ((-1.579, 1.579), (-1.57, 1.57, 0.01)),
    ],
)
def test_slider_steps_reach_zero_and_both_limits(limits, expected):
    assert compute_slider_range(*limits) == expected


def test_robot_stands_when_active_client_freezes_or_disconnects(play_launcher):
    play_process = play_launcher("--terrain", "flat")
    passive_client = play_process.open_page()
    for interrupt_client in (lambda page: setattr(page, "frozen", True), PageClient.close):
        active_client = PageClient(play_process.port)
        active_client.set_value(FORWARD_SLIDER, 0.7)
        passive_client.wait_for_command(0.7, 0, 0)
        interrupt_client(active_client)
        passive_client.wait_for_text("<b>standing</b>")
        assert passive_client.get_value(FORWARD_SLIDER) == 0


def test_robot_stands_and_run_continues_when_server_process_hangs():
    def run_until(condition):
        deadline_s = simulation.time_s + TIMEOUT_S
        while not condition():
            assert simulation.time_s < deadline_s
            simulation.run(0.1)

    simulation, port = make_simulation(ScenarioMode.READY), find_free_port()
    simulation.run(4)
    previous_child_pids = get_child_pids()
    with attach_viewer(simulation, ViewerOptions(viewer_port=port)), ThreadPoolExecutor() as pool:
        [server_pid] = get_child_pids() - previous_child_pids
        connection = pool.submit(PageClient, port)  # it waits for the first frame
        run_until(connection.done)
        connection.result().set_value(FORWARD_SLIDER, 0.7)
        run_until(lambda: simulation.state == "walking")
        os.kill(server_pid, signal.SIGSTOP)
        simulation.run(2.5)
        assert simulation.state == "standing"
    assert get_child_pids() == previous_child_pids


def request_websocket(port, host, origin):
    headers = {
        "Host": host,
        "Origin": origin,
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
        "Sec-WebSocket-Version": "13",
    }
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/", headers=headers)
        return connection.getresponse().status


def test_server_rejects_foreign_origin_and_host(play_launcher):
    play_process = play_launcher()
    page, host = play_process.open_page(), f"127.0.0.1:{play_process.port}"
    for request_host, origin, expected in [
        (host, f"http://{host}", 101),
        ("localhost:9000", "http://localhost:9000", 101),  # through an SSH tunnel
        (host, "http://other.example", 403),
        (host, "http://127.0.0.1:1", 403),
        (host, "null", 403),
        ("other.example:8080", "http://other.example:8080", 403),  # after DNS rebinding
    ]:
        assert request_websocket(play_process.port, request_host, origin) == expected, origin
    page.close()


def test_port_in_use_is_rejected():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        for verb in ("play", "sim"):
            with pytest.raises(InputError, match=f"viewer_port {port} is in use"):
                run([verb, "--viewer", "--viewer-port", str(port)])


@pytest.mark.parametrize(("arguments", "module"), [("--viewer", "viser"), ("--video a.mp4", "av")])
def test_error_names_missing_viewer_extra(arguments, module, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(RunError, match="needs the `viewer` extra"):
        run(["play", *arguments.split()])


def test_run_without_viewer_imports_no_viewer_dependencies():
    code = "import sys, gsc_cli.verbs.play, gsc_bringup.graph; print(*sys.modules)"
    loaded_modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"viser", "av", "trimesh", "PIL", "OpenGL"} & set(loaded_modules)
