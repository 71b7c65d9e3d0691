"""`gsc go2` and `gsc doctor` against the virtual Go2 alone, in real time."""

import contextlib
import json
import os
import signal
import sys
import threading
import time
from pathlib import Path

import pytest
from geometry_msgs.msg import Twist, Vector3

from factories import make_robot
from gsc_core.robot.frames import MotorCommand
from gsc_core.runtime.heartbeat import encode_damping_command
from gsc_core.supervisor.states import State
from gsc_core.system.realtime import Rate
from gsc_core.unitree.codec import decode_command
from gsc_core.unitree.link import ForeignCommandListener, MotorLink, RobotLink
from gsc_core.unitree.mode_files import SavedMode
from gsc_interfaces.msg import GroundTruth
from gsc_sim_bridge.sport_mode_server import SportModeServer

FAST_COMMAND = Twist(linear=Vector3(x=1.5))


@pytest.fixture
def doctor(start, link):
    def run_doctor(*options):
        status, result = start("gsc", "doctor", "--json", *link, *options).wait_for_exit()
        assert status == (not result["ok"])
        assert all(bool(f["remedy"]) == (f["level"] != "ok") for f in result["findings"])
        return {finding["check"]: finding for finding in result["findings"]}

    return run_doctor


@contextlib.contextmanager
def run_in_thread(target):
    stop_event = threading.Event()
    thread = threading.Thread(target=target, args=(stop_event,))
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()


@contextlib.contextmanager
def capture_commands(domain):
    """Yield a list with the receive time of each foreign command, and whether it was damping."""
    commands, command = [], MotorCommand.zeros()
    # Load the kernel now, because the listener would miss commands while it loads.
    decode_command(encode_damping_command(), command)

    def receive_commands(stop_event):
        while not stop_event.is_set():
            if (data := listener.wait(0.05)) is not None and decode_command(data, command):
                commands.append((time.monotonic(), not command.kp.any() and command.kd.min() >= 3))

    with (
        contextlib.closing(ForeignCommandListener("lo", domain)) as listener,
        run_in_thread(receive_commands),
    ):
        yield commands


@contextlib.contextmanager
def run_local_robot(domain, transform_frame=lambda data: data, **settings):
    """Yield a virtual Go2 that runs in this process, so that a test can modify its state."""
    robot = make_robot(**settings)

    def run_robot(stop_event):
        rate = Rate(0.002)
        while not stop_event.is_set():
            link.write(transform_frame(robot.state_bytes.copy()))
            rate.wait()
            if (command := link.take()) is not None:
                robot.receive_command(command)
            robot.step()

    with contextlib.closing(MotorLink("lo", domain)) as link, run_in_thread(run_robot):
        yield robot


def test_handover_on_request_then_capped_walk_then_restore(
    robot, go2, observer, domain, monkeypatch
):
    # Unitree's ROS 2 setup script exports such a URI. This one names a nonexistent interface.
    interfaces = '<Interfaces><NetworkInterface name="absent0"/></Interfaces>'
    monkeypatch.setenv("CYCLONEDDS_URI", f"<General>{interfaces}</General>")
    robot()
    ground_truths, run = observer.collect_messages(GroundTruth, "gsc/ground_truth"), go2()
    observer.wait_until(lambda: "the built-in controller has the robot" in run.log)
    assert "pulled cable" in run.log
    assert "built-in controller has the robot" in observer.call_service("damp").message
    assert ground_truths[-1].pose.position.z > 0.25
    assert SavedMode("lo", domain).read() is None

    observer.stand_up()
    assert SavedMode("lo", domain).read() == "mcf"
    observer.wait_until(lambda: observer.call_service("walk").success)
    with observer.publish_periodically("cmd_vel", FAST_COMMAND):
        observer.wait_until(lambda: ground_truths[-1].pose.position.x > 0.5)
        assert max(status.command[0] for status in observer.statuses) == 0.6
        run.send_sigint()
        observer.wait_until(lambda: observer.statuses[-1].finished)
    assert run.wait_for_exit()[0] == 0
    assert observer.statuses[-1].state == State.PASSIVE
    assert SavedMode("lo", domain).read() is None
    observer.wait_until(lambda: ground_truths[-1].pose.position.z > 0.25)  # sport mode stands it up


@pytest.mark.slow
def test_missing_robot_error_names_interface_and_domain(go2, doctor, domain):
    run = go2()
    assert f"interface lo, DDS domain {domain}" in doctor()["state"]["found"]
    assert run.wait_for_exit()[0] == 1
    assert f"no valid robot state on interface lo, DDS domain {domain}" in run.log


@pytest.mark.slow
def test_second_controller_and_simulation_are_rejected(robot, go2, start, observer, domain):
    robot()
    first_run = go2()
    observer.stand_up()
    second_run = start("env", f"ROS_DOMAIN_ID={domain + 50}", *first_run.process.args[2:])
    simulation = start("gsc", "sim", "--domain", domain + 100)
    assert second_run.wait_for_exit()[0] == 2
    assert simulation.wait_for_exit()[0] == 2
    assert "already a controller on interface lo" in second_run.log
    assert "already a /gsc_" in simulation.log
    observer.wait_loop_time(1)
    assert observer.statuses[-1].state == State.STANDING
    assert observer.statuses[-1].fault == ""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("process_name", "signal_number"),
    [
        ("bin/gsc", signal.SIGTERM),
        ("bin/gsc", signal.SIGHUP),
        ("bin/gsc", signal.SIGKILL),
        ("gsc_cpg_controller/controller", signal.SIGKILL),
    ],
)
def test_termination_lies_robot_down_and_restores_sport_mode(
    robot, go2, observer, domain, process_name, signal_number
):
    robot()
    ground_truths, run = observer.collect_messages(GroundTruth, "gsc/ground_truth", 1000), go2()
    observer.stand_up()
    observer.wait_until(lambda: observer.call_service("walk").success)
    with observer.publish_periodically("cmd_vel", FAST_COMMAND):
        observer.wait_until_walking()
        os.kill(run.find_pids(process_name)[0], signal_number)
        start_index = len(ground_truths)
        observer.wait_until(lambda: ground_truths[-1].pose.position.z < 0.14)
        observer.wait_until(lambda: not run.find_pids())
    assert SavedMode("lo", domain).read() is None
    assert min(truth.twist.linear.z for truth in ground_truths[start_index + 150 :]) > -0.3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("signal_number", "on_silence"),
    [(signal.SIGKILL, "hold"), (signal.SIGSTOP, "damp"), (signal.SIGSTOP, "limp")],
)
def test_watchdog_damps_within_50_ms_and_restore_needs_a_request(
    robot, go2, observer, doctor, domain, signal_number, on_silence
):
    robot("--on-silence", on_silence)
    run = go2()
    observer.stand_up()
    observer.wait_until(lambda: observer.call_service("walk").success)
    with (
        capture_commands(domain) as commands,
        observer.publish_periodically("cmd_vel", FAST_COMMAND),
    ):
        observer.wait_until_walking()
        loop_pid = run.find_pids("gsc_cpg_controller.realtime.watchdog")[-1]  # the watchdog's fork
        kill_time_s = time.monotonic()
        os.kill(loop_pid, signal_number)
        assert run.wait_for_exit()[0] == 1
    delay_s = (
        next(receive_time_s for receive_time_s, is_damping in commands if is_damping) - kill_time_s
    )
    print(f"damped after {1e3 * delay_s:.0f} ms")
    assert delay_s < 0.05
    assert commands[-1][1]
    assert f"--domain {domain} --restore" in run.log
    assert doctor()["mode"]["found"] == "released"

    observer.statuses.clear()
    second_run = go2()  # on a robot that is already released
    observer.stand_up()
    second_run.send_sigint()
    assert second_run.wait_for_exit()[0] == 0
    assert SavedMode("lo", domain).read() == "mcf"
    status, result = go2("--restore", "--json").wait_for_exit()
    assert status == 0
    assert result == {"mode": "mcf"}


@pytest.mark.slow
def test_standby_brings_robot_to_rest_and_balances_after_policy_node_sigkill(robot, go2, observer):
    simulation, run = robot(), go2("--max-command", 1.5, 0.3, 0.6)
    observer.stand_up()
    observer.wait_until(lambda: observer.call_service("walk").success)
    with observer.publish_periodically("cmd_vel", FAST_COMMAND):
        observer.wait_until(lambda: observer.statuses[-1].command[0] == FAST_COMMAND.linear.x)
        os.kill(run.find_pids("gsc_policy_node/policy")[0], signal.SIGKILL)
        observer.wait_for_state(State.STANDING)
        rest_status = observer.statuses[-1]
        observer.wait_loop_time(2)
    last_status = observer.statuses[-1]
    assert last_status.state == State.STANDING
    assert last_status.fault == "policy_late"
    # The stop without a policy applies no more actions.
    assert last_status.actions - rest_status.actions > 100
    assert "policy node is not responding" in observer.call_service("walk").message

    run.send_sigint()
    observer.wait_until(lambda: observer.statuses[-1].finished)
    assert observer.statuses[-1].state == State.PASSIVE
    simulation.send_sigint()
    assert simulation.wait_for_exit()[1]["falls"] == 0


@pytest.mark.slow
def test_second_sender_causes_damping_within_10_ms(robot, go2, observer, domain):
    robot()
    run = go2()
    observer.stand_up()
    with (
        capture_commands(domain) as commands,
        contextlib.closing(RobotLink("lo", domain)) as foreign_link,
    ):
        observer.wait_loop_time(1)
        foreign_command, send_time_s = encode_damping_command(), time.monotonic()
        foreign_link.write(foreign_command)
        time.sleep(0.1)
    delay_s = (
        next(receive_time_s for receive_time_s, is_damping in commands if is_damping) - send_time_s
    )
    print(f"damped after {1e3 * delay_s:.1f} ms")
    assert delay_s < 0.01
    observer.wait_until(lambda: "another program is sending" in run.log)


@pytest.mark.slow
def test_second_sigint_damps_without_restoring_sport_mode(robot, go2, observer, domain):
    robot()
    run = go2()
    observer.stand_up()
    run.send_sigint()
    time.sleep(0.1)
    run.send_sigint()
    observer.wait_until(lambda: observer.statuses[-1].finished)
    assert run.wait_for_exit()[0] == 1
    assert observer.statuses[-1].fault == "estop"
    assert SavedMode("lo", domain).read() == "mcf"


@pytest.mark.slow
def test_sdk_example_controls_robot_and_blocks_controller(
    robot, start, go2, doctor, observer, domain
):
    robot()
    example = start(sys.executable, Path(__file__).with_name("sdk_example.py"), domain)
    observer.wait_until(lambda: '{"modes"' in example.log)
    result = json.loads(example.log[example.log.index('{"modes"') :].splitlines()[0])
    assert result["modes"] == ["mcf", ""]
    assert result["velocities"][1] == 0
    assert result["velocities"][0] > 10
    assert result["error"] < 0.2

    assert doctor()["senders"]["level"] == "failed"
    for options in ((), ("--restore", "mcf")):
        assert (run := go2(*options)).wait_for_exit()[0] == 1
        assert "another program is sending" in run.log


@pytest.mark.slow
def test_handover_survives_lost_rpc_responses(go2, observer, domain):
    with run_local_robot(domain, sport_mode=True) as robot:
        dropped_calls = set()
        for server in SportModeServer(robot.sport_mode).servers:

            def drop_first_response(response, server=server, send=server._SendResponse):
                call = (server.GetName(), response.header.identity.api_id)
                if call in dropped_calls:
                    send(response)
                dropped_calls.add(call)

            server._SendResponse = drop_first_response
        run = go2()
        observer.stand_up()
        run.send_sigint()
        assert run.wait_for_exit()[0] == 0
        assert robot.state.sport_mode.active
        assert len(dropped_calls) == 4


@pytest.mark.slow
def test_doctor_detects_frozen_remote(doctor, domain):
    with run_local_robot(domain) as robot:
        robot.set_remote_input(sticks=(0.0, 0.0, 0.0, 1.0))
        robot.freeze_remote()
        finding = doctor()["remote"]
    assert finding["level"] == "failed"
    assert finding["found"].startswith("frozen")


@pytest.mark.slow
def test_no_command_is_sent_without_motion_switcher(go2, domain):
    with run_local_robot(domain), capture_commands(domain) as commands:
        run = go2()
        assert run.wait_for_exit()[0] == 1
        assert commands == []
    assert "motion switcher does not answer" in run.log


@pytest.mark.slow
def test_unitree_sim_profile_accepts_frames_without_crc(go2, doctor, observer, domain):
    def clear_frame_tail(data):
        data[1040:] = 0  # the battery, foot force, tick, remote and CRC
        return data

    with run_local_robot(domain, clear_frame_tail):
        assert doctor()["crc"]["level"] == "failed"
        assert "crc" not in doctor("--profile", "unitree-sim")
        run = go2("--profile", "unitree-sim")
        observer.stand_up()
        run.send_sigint()
        assert run.wait_for_exit()[0] == 0


def test_doctor_reports_faults_without_sending_commands(doctor, domain):
    with run_local_robot(domain) as robot, capture_commands(domain) as commands:
        server = SportModeServer(robot.sport_mode)
        frame, faults = robot.state.frame, robot.state.faults
        frame.temperature_c[2], frame.battery.charge_percent = 82, 12
        faults.foot_is_stuck[1], faults.state_corruption = True, 0.03
        robot.switch_off_remote()
        findings = doctor()
    levels = {check: finding["level"] for check, finding in findings.items()}
    assert {levels[check] for check in ("motors", "battery", "remote")} == {"failed"}
    assert {levels[check] for check in ("crc", "foot sensors", "mode")} == {"warning"}
    assert {levels[c] for c in ("sdk", "ros", "tick", "imu", "joints", "senders")} == {"ok"}
    assert findings["foot sensors"]["found"] == "zero from FR"
    assert commands == []
    assert server.last_call_time_s > 0
