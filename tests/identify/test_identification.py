"""Recover the hidden values of a virtual Go2 from its bags."""

import json
import math

import numpy as np
import pytest
import yaml
from synthetic_bags import make_joint_log, make_lowstates, write_mcap

import gsc_go2
from factories import make_robot
from gsc_cli.main import run
from gsc_core.config.robot_file import load_robot_file
from gsc_core.robot.frames import MotorCommand
from gsc_core.system.errors import InputError
from gsc_core.unitree.codec import COMMAND_BYTES, encode_command
from gsc_sim.engines.base import JointDynamics

UNITREE_ORDER = [3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8]
CHIRP_FRICTION_NM = np.array([0.1, 0.3, 1.1, 0.4, 0.2, 0.5] + [0.3, 0.3, 0.7] * 2)


def sample_robot(seed):
    rng = np.random.default_rng(seed)
    return {
        "payload_kg": rng.uniform(2, 5),
        "centre_of_mass_shift_m": (rng.choice([-1, 1], 3) * [0.03, 0.025, 0.02]).tolist(),
        "joint_offset_rad": (rng.choice([-1, 1], 12) * math.radians(2)).tolist(),
        "imu_mounting_rad": rng.uniform(-0.03, 0.03, 3).tolist(),
        "delay_ms": int(rng.integers(7, 14)),
        "joint_friction_nm": (np.tile([0.25, 0.25, 0.7], 4) * rng.uniform(0.6, 1.4, 12)).tolist(),
        "joint_damping_nm_s_rad": rng.uniform(0.03, 0.25, 12).tolist(),
        "joint_armature_kg_m2": [0.01, 0.015, 0.025] * 4,
    }


def record_and_identify(directory, hidden, policy, seed):
    (directory / "hidden.yaml").write_text(yaml.safe_dump({"format": 1} | hidden))
    play = ["play", "--robot-config", str(directory / "hidden.yaml"), "--calibration", "none"]
    play += ["--policy", policy, "--terrain", "flat", "--seed", str(seed)]
    bags = [directory / "<b>check", directory / "walk"]
    assert run([*play, "--hung", "--seconds", "38", "--record", str(bags[0])]) == 0
    assert run([*play, "--seconds", "20", "--record", str(bags[1])]) == 0
    return gsc_go2.identify_robot(bags, directory / "robot.yaml")


def check_recovery(hidden, result):
    estimates, fitted = result.results["estimates"], load_robot_file(result.robot_path)
    assert fitted.payload_kg == pytest.approx(hidden["payload_kg"], abs=0.3)
    for key, tolerance in (
        ("centre_of_mass_shift_m", 0.01),
        ("delay_ms", 2),
        ("joint_friction_nm", 0.03),
        ("joint_damping_nm_s_rad", 0.03),
        ("joint_armature_kg_m2", 0.003),
    ):
        assert getattr(fitted, key) == pytest.approx(hidden[key], abs=tolerance)
    for key in ("joint_offset_rad", "imu_mounting_rad"):
        for estimate, expected in zip(estimates[key], hidden[key], strict=True):
            is_observed = estimate["status"] == "observed"
            tolerance = math.radians(0.5) if is_observed else 1.5 * estimate["uncertainty"]
            assert estimate["value"] == pytest.approx(expected, abs=tolerance)
    errors_deg = np.degrees(np.subtract(fitted.joint_offset_rad, hidden["joint_offset_rad"]))
    roll_error_deg = math.degrees(fitted.imu_mounting_rad[0] - hidden["imu_mounting_rad"][0])
    errors_deg[::3] += roll_error_deg  # only their sum is observable
    assert np.abs(errors_deg).max() < 0.5


@pytest.fixture(scope="module")
def identified(tmp_path_factory):
    hidden = sample_robot(0)
    return hidden, record_and_identify(tmp_path_factory.mktemp("paper"), hidden, "paper", 0)


def test_hidden_values_are_recovered(identified):
    check_recovery(*identified)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_hidden_values_are_recovered_under_the_default_policy(tmp_path, seed):
    hidden = sample_robot(seed)
    check_recovery(hidden, record_and_identify(tmp_path, hidden, "default", seed))


def test_fitted_model_halves_the_held_out_errors(identified):
    held_out = identified[1].results["held_out"]
    assert [each["support"] for each in held_out] == ["suspended", "feet"]
    for each in held_out:
        assert sum(each["after_rad"].values()) < 0.5 * sum(each["before_rad"].values())


def test_page_plots_three_traces_and_escapes_bag_names(identified):
    page = identified[1].report_path.read_text(encoding="utf-8")
    contents = page.split('type="application/json">')[1].split("</script>")[0]
    assert [len(figure["data"]) for figure in json.loads(contents)["figures"]] == [3] * 8
    assert "&lt;b&gt;check" in page
    assert "<b>check" not in page


def test_edited_robot_file_is_not_replaced(identified, tmp_path):
    path, text = tmp_path / "robot.yaml", identified[1].robot_path.read_text()
    path.write_text(text)
    with pytest.raises(InputError, match="absent"):
        gsc_go2.identify_robot(tmp_path / "absent", path)
    path.write_text(text.replace("delay_ms: ", "delay_ms: 1"))
    with pytest.raises(InputError, match="not an unedited result"):
        gsc_go2.identify_robot(tmp_path / "absent", path)


@pytest.fixture(scope="module")
def chirp():
    """Return the log of a suspended robot under another program, which sends at 250 Hz."""
    joints = JointDynamics(tuple(CHIRP_FRICTION_NM))
    robot, command = make_robot(suspended=True, delay_ms=10, joints=joints), MotorCommand.zeros()
    command.enabled, command.kp, command.kd = True, 25.0, 1.0
    data, rows, frame = np.zeros(COMMAND_BYTES, np.uint8), [], robot.state.frame
    for time_s in np.arange(0, 8, 0.004):
        command.q = np.tile([0, 0.9, -1.8], 4) + 0.25 * math.sin(1.5 * time_s**2) * np.array(
            [1, 1, 1, -1, 1, 1, 1, -1, 1, -1, -1, 1]
        )
        encode_command(command, data)
        robot.receive_command(data)
        rows.append(np.array([frame.q, command.q, frame.dq, frame.torque_nm]))
        robot.step()
        robot.step()
    return 0.004 * np.arange(len(rows)), *np.moveaxis(np.array(rows)[..., UNITREE_ORDER], 1, 0)


@pytest.mark.parametrize("has_torques", [True, False])
def test_lowstate_and_lowcmd_give_joint_dynamics_and_no_payload(
    chirp, tmp_path, capsys, has_torques
):
    time_s, q, target, dq, torque = chirp
    messages = make_joint_log(time_s, q, target, 25.0, 1.0, *(dq, torque) * has_torques)
    bag = write_mcap(tmp_path / "chirp.mcap", messages)
    assert run(["identify", str(bag), "--out", str(tmp_path / "robot.yaml"), "--json"]) == 0
    fitted = load_robot_file(tmp_path / "robot.yaml")
    assert fitted.delay_ms == pytest.approx(10, abs=2)
    assert fitted.joint_friction_nm == pytest.approx(CHIRP_FRICTION_NM, abs=0.08)
    assert fitted.payload_kg is None
    assert fitted.joint_offset_rad is None
    notes = json.loads(capsys.readouterr().out)["notes"]
    assert any(note.startswith("Payload cannot be determined") for note in notes)


def test_bag_without_usable_motion_is_rejected_and_nothing_is_written(chirp, tmp_path):
    time_s, q, target = (values[:10] for values in chirp[:3])
    for messages, message in (
        (make_lowstates(0.1), "no joint torques or lowcmd"),
        (make_joint_log(time_s, q, target, 25.0, 1.0), r"for 0\.0 s; expected at least 1 s"),
        (make_joint_log(time_s, np.nan * q, target, 25.0, 1.0), "no plausible state frames"),
    ):
        bag = write_mcap(tmp_path / "short.mcap", messages)
        with pytest.raises(InputError, match=message):
            gsc_go2.identify_robot(bag, tmp_path / "robot.yaml")
    assert list(tmp_path.iterdir()) == [bag]
