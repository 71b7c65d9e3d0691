"""Compare the virtual Go2 with measurements of real robots, decoding with the SDK's types."""

import os

import numpy as np
import pytest
from unitree_sdk2py.idl.unitree_go.msg.dds_ import LowState_
from unitree_sdk2py.utils.crc import CRC

from factories import iterate_frames, make_robot, to_rotation
from gsc_core.config.option_groups import VirtualGo2Options
from gsc_core.robot.frames import MotorCommand
from gsc_core.supervisor.fault_codes import FaultCode
from gsc_core.supervisor.fault_detection import is_upright
from gsc_core.supervisor.states import Request, State
from gsc_core.unitree.codec import COMMAND_BYTES, encode_command
from sim_operator import SimOperator

STANDING_POSE_RAD = np.tile([0, 0.8, -1.6], 4)


def make_command_bytes(q=STANDING_POSE_RAD, kp=20.0, kd=1.5, torque_nm=0.0):
    record, data = MotorCommand.zeros(), np.zeros(COMMAND_BYTES, np.uint8)
    record.enabled, record.q, record.kp, record.kd, record.torque_nm = True, q, kp, kd, torque_nm
    encode_command(record, data)
    return data


def run_robot(robot, seconds, data=None):
    for _ in iterate_frames(seconds):
        if data is not None:
            robot.receive_command(data)
        robot.step()
    return robot.sample.truth


def track_targets(times_s, targets):
    """Return a suspended robot's joint positions as it tracks `targets` with the log's gains."""
    robot, positions = make_robot(suspended=True), []
    run_robot(robot, 1, make_command_bytes(targets[0]))
    start_ms = robot.time_ms
    for next_s, target in zip(times_s[1:], targets, strict=False):
        positions.append(robot.sample.truth.body.q.copy())
        robot.receive_command(make_command_bytes(target))
        while robot.time_ms - start_ms < 1000 * next_s - 1:
            robot.step()
    return np.array(positions)


def test_joint_lag_and_gain_match_real_robot():
    """Use values from 2 to 8 s of the public log iit-DLSLab/sim2real-robot-identification."""
    times_s = np.arange(0, 8, 0.005)
    triangle_wave = 1 - np.abs(times_s / 1.5 % 2 - 1)
    targets = np.tile([0, 1.21, -2.494], 4) + np.outer(
        triangle_wave, np.tile([0.594, -0.703, 1.281], 4)
    )
    positions = track_targets(times_s, targets)[400:]
    for joint, (lag_ms, gain) in enumerate([(113, 0.94), (103, 0.96), (123, 0.97)]):
        correlations = [
            np.corrcoef(triangle_wave[400 - k : -1 - k], positions[:, joint])[0, 1]
            for k in range(60)
        ]
        assert 5 * np.argmax(np.abs(correlations)) == pytest.approx(lag_ms, abs=13)
        assert positions[:, joint].std() / targets[400:, joint].std() == pytest.approx(
            gain, abs=0.03
        )


@pytest.mark.skipif(
    "GO2_ACTUATOR_LOG" not in os.environ,
    reason="GO2_ACTUATOR_LOG must name that log, as an npz file",
)
def test_joint_positions_match_actuator_log():
    log = np.load(os.environ["GO2_ACTUATOR_LOG"])
    errors = track_targets(log["time"], log["des_dof_pos"]) - log["dof_pos"][:-1]
    rmse_rad = np.sqrt((errors**2).reshape(-1, 4, 3).mean((0, 1)))
    print(rmse_rad)
    assert np.all(rmse_rad < [0.01, 0.01, 0.02])


@pytest.mark.parametrize("seed", range(3))
def test_standing_sensor_statistics_match_real_robots(seed):
    robot, states = make_robot(seed=seed, sport_mode=True), []
    run_robot(robot, 1)
    for _ in range(200):
        robot.step()
        states.append(LowState_.deserialize(robot.state_bytes.tobytes()))
    assert all(state.crc == CRC().Crc(state) for state in states)
    assert set(np.diff([state.tick for state in states])) == {2}
    specific_force = np.linalg.norm([state.imu_state.accelerometer for state in states], axis=1)
    assert specific_force.mean() == pytest.approx(9.5, abs=0.07)
    assert specific_force.std() == pytest.approx(0.04, abs=0.01)
    gyro = np.array([state.imu_state.gyroscope for state in states])
    assert 0.005 < gyro.std(0).mean() < 0.014
    assert 0.002 < np.abs(gyro.mean(0)).max() < 0.012
    counts = np.array([state.foot_force for state in states]).mean(0)
    assert 10 < counts.min() < counts.max() < 36
    for field, step in (("dq", 0.004), ("tau_est", 0.047)):
        steps = np.array([getattr(state.motor_state[2], field) for state in states]) / step
        assert steps == pytest.approx(steps.round(), abs=1e-3)


def test_delay_applies_to_commands_but_not_pd_loop():
    robot = make_robot(suspended=True, delay_ms=40)
    assert not run_robot(robot, 0.04, make_command_bytes(kp=100, kd=2)).torque_nm.any()
    assert run_robot(robot, 0.002).torque_nm.any()
    # A PD loop with even 10 ms of delay would oscillate at these gains.
    assert np.abs(run_robot(robot, 1).body.dq).max() < 0.05


@pytest.mark.parametrize(("joint", "limit_nm", "limit_rad_s"), [(1, 23.7, 30.1), (2, 45.43, 15.7)])
def test_motors_respect_torque_and_speed_limits(joint, limit_nm, limit_rad_s):
    robot, other_joints, samples = make_robot(suspended=True), np.arange(12) != joint, []
    start_q = np.tile([0, -0.4, -2.6], 4)
    run_robot(robot, 1, make_command_bytes(start_q))
    for _ in iterate_frames(0.09):
        truth = run_robot(
            robot,
            0.002,
            make_command_bytes(start_q, 100 * other_joints, 2 * other_joints, 100 * ~other_joints),
        )
        samples.append([truth.torque_nm[joint], truth.body.dq[joint]])
    assert np.max(samples, 0) == pytest.approx([limit_nm, limit_rad_s], rel=0.04)


def test_command_with_bad_crc_is_dropped():
    robot, data = make_robot(), make_command_bytes()
    data[100] ^= 1
    assert not run_robot(robot, 0.05, data).torque_nm.any()


@pytest.mark.parametrize(
    ("on_silence", "kp", "kd"), [("hold", 20, 1.5), ("damp", 0, 3), ("limp", 0, 0)]
)
def test_command_timeout_applies_on_silence_gains(on_silence, kp, kd):
    robot = make_robot(on_silence=on_silence)
    run_robot(robot, 0.1, make_command_bytes())
    run_robot(robot, 0.2)
    assert robot.state.motors.active_command.kp[0] == kp
    assert robot.state.motors.active_command.kd[0] == kd


def test_packet_loss_matches_configured_rate():
    robot = make_robot(packet_loss=0.1)
    lost = [robot.step() or robot.is_frame_lost for _ in iterate_frames(4)]
    assert np.mean(lost) == pytest.approx(0.1, abs=0.025)


def test_commands_conflict_with_sport_mode_and_release_drops_robot():
    robot, gains = make_robot(sport_mode=True), set()
    for _ in range(10):
        run_robot(robot, 0.002, make_command_bytes())
        gains.add(robot.state.motors.active_command.kp[0])
    assert gains == {20, 60}
    assert robot.foreign_bytes is not None
    assert [robot.sport_mode.release_mode()[0] for _ in range(2)] == [0, 7002]
    assert run_robot(robot, 1.5).position_w[2] < 0.15
    assert robot.foreign_bytes is None


@pytest.mark.parametrize(
    ("terrain", "seed"), [("rough:0.06", 22), ("rough:0.06", 101), ("rough:0.08", 38)]
)
def test_robot_starts_level_enough_to_arm_on_rough_ground(terrain, seed):
    operator = SimOperator(policy="default", terrain=terrain, seed=seed)
    operator.inputs.request = Request.STAND
    assert operator.run(4) == State.STANDING


def test_harness_raises_and_lowers_robot():
    robot = make_robot(sport_mode=True)
    robot.raise_harness()
    truth = run_robot(robot, 1.5)
    assert truth.position_w[2] > 0.6
    assert not truth.body.foot_load_n.any()
    robot.lower_harness()
    assert run_robot(robot, 4.5).body.foot_load_n.sum() == pytest.approx(149, abs=3)


@pytest.mark.parametrize(
    "robot_settings",
    [{"delay_ms": ms} for ms in (0, 10, 20, 30, 40)] + [{"friction": mu} for mu in (0.3, 0.6, 1.5)],
    ids=str,
)
def test_stance_is_stable_across_delay_and_friction(robot_settings):
    operator = SimOperator(policy="default", **robot_settings)
    operator.walk((0.6, 0, 0), 3)
    operator.command = (0, 0, 0)
    assert operator.run(2.5) == State.STANDING
    start_position_w, speeds = operator.truth.position_w.copy(), []
    operator.run(2, lambda: speeds.append(np.abs(operator.truth.body.dq).max()))
    assert operator.fault == FaultCode.NONE
    assert operator.falls == 0
    assert max(speeds) < 0.1
    assert np.linalg.norm(operator.truth.position_w - start_position_w) < 0.005


def test_imu_yaw_drifts_by_up_to_2_degrees_a_minute_and_tilt_does_not():
    drifts_deg_min = []
    for seed in range(6):
        robot = make_robot("slope:10", seed)
        truth = run_robot(robot, 1)
        measured = to_rotation(robot.state.frame.orientation)
        error_w_deg = (measured * to_rotation(truth.body.orientation).inv()).as_rotvec(degrees=True)
        assert error_w_deg[:2] == pytest.approx([0, 0], abs=1e-4)
        drifts_deg_min.append(60 * error_w_deg[2])
    assert 1 < np.abs(drifts_deg_min).max() <= 2
    assert np.ptp(drifts_deg_min) > 1


def test_robot_in_sport_mode_starts_where_it_can_arm():
    """At the origin of this terrain, the robot lies down with a roll of over 25 degrees."""
    robot = make_robot(VirtualGo2Options.terrain, 22, sport_mode=True)
    assert not robot.sample.truth.base_contact
    robot.sport_mode.stand_down()
    run_robot(robot, 2.5)
    robot.sport_mode.release_mode()
    assert is_upright(run_robot(robot, 1).body.orientation)
