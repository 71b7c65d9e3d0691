"""The nodes apply a robot file as `gsc play` does."""

import json

import pytest
from geometry_msgs.msg import Twist, Vector3
from rclpy.qos import qos_profile_sensor_data
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Imu

import gsc_go2
from gsc_cli.main import run
from gsc_core.supervisor.states import State
from gsc_interfaces.msg import GroundTruth

ROBOT_YAML = """format: 1
payload_kg: 2
delay_ms: 8
joint_offset_rad: [0.03, -0.02, 0.04]
imu_mounting_rad: [0.02, -0.03, 0]
"""


def compute_up_axis(orientation):
    quaternion = [getattr(orientation, axis) for axis in "xyzw"]
    return Rotation.from_quat(quaternion).apply((0, 0, 1), inverse=True)


def test_graph_equals_play_and_its_bag_replays_without_the_file(sim, tmp_path, capsys):
    (path := tmp_path / "robot.yaml").write_text(ROBOT_YAML)
    options = ["--policy", "paper", "--robot-config", str(path), "--seconds", "1"]
    status, summary = sim("--lockstep", *options, "--record", tmp_path / "bag").wait_for_exit()
    assert status == 0
    assert run(["play", *options, "--json"]) == 0
    expected = json.loads(capsys.readouterr().out)
    assert {key: summary[key] for key in expected} == expected
    path.unlink()
    assert gsc_go2.replay_bag(tmp_path / "bag")["exact"]


@pytest.mark.slow
def test_go2_applies_the_calibration_and_its_bag_replays_without_the_file(
    robot, go2, observer, tmp_path
):
    (path := tmp_path / "robot.yaml").write_text(ROBOT_YAML)
    robot("--robot-config", path)
    ground_truths = observer.collect_messages(GroundTruth, "gsc/ground_truth")
    imus = observer.collect_messages(Imu, "imu", qos_profile_sensor_data)
    controller = go2("--robot-config", path, "--record", tmp_path / "bag")
    observer.stand_up()
    observer.wait_loop_time(1)
    # Without the calibration, the IMU's tilt would be wrong by 0.036 rad.
    expected_up = compute_up_axis(ground_truths[-1].pose.orientation)
    assert compute_up_axis(imus[-1].orientation) == pytest.approx(expected_up, abs=0.005)

    observer.wait_until(lambda: observer.call_service("walk").success)
    with observer.publish_periodically("cmd_vel", Twist(linear=Vector3(x=0.5))):
        observer.wait_until(lambda: ground_truths[-1].pose.position.x > 0.5)
        controller.send_sigint()
        observer.wait_until(lambda: observer.statuses[-1].finished)
    assert controller.wait_for_exit()[0] == 0
    assert observer.statuses[-1].state == State.PASSIVE
    path.unlink()
    assert gsc_go2.replay_bag(tmp_path / "bag")["exact"]


@pytest.mark.slow
def test_heat_fault_is_logged_with_its_motor_and_temperature(sim):
    simulation = sim("--lockstep", "--terrain", "flat", "--seconds", 1, "--fault", "overheat@0.5")
    assert simulation.wait_for_exit()[1]["fault"] == "overheat"
    assert "stopping: a motor is too hot (RL_calf at 90 °C; the limit is 85 °C)" in simulation.log
