from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest

from engine_fixture import STANDING_POSE_RAD, EngineFixture
from gsc_core.system.errors import InputError
from gsc_sim.engines.factory import MUJOCO
from gsc_sim.engines.mujoco.model import build_robot_spec


def write_external_model(directory, edit=lambda text: text):
    """Write an MJCF file with other names, a floor, a motor, joint friction and 3 kg more mass."""
    spec, path = build_robot_spec(), directory / "go2.xml"
    spec.body("base_link").mass += 3
    spec.worldbody.add_geom(
        name="floor", pos=(0, 0, 0.5), size=(50, 50, 0.01), type=mujoco.mjtGeom.mjGEOM_BOX
    )
    spec.add_actuator(target="RR_calf_joint", trntype=mujoco.mjtTrn.mjTRN_JOINT)
    for joint in spec.joints[1:]:
        joint.frictionloss = 0.3
    path.write_text(edit(spec.to_xml().replace("base_link", "trunk").replace("_foot", "")))
    return path


def test_external_model_keeps_mass_and_joint_friction(tmp_path):
    robot = EngineFixture(MUJOCO, 1, "rough:0.02", robot_model=write_external_model(tmp_path))
    robot.hold_standing_pose(3000)
    assert robot.truth.body.foot_load_n.sum() == pytest.approx(9.81 * 18.206, rel=5e-3)
    assert robot.engine.state_dict()["dof_frictionloss"][:, 6:] == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text[:500], "not a loadable MJCF"),
        (lambda text: text.replace("FL_hip_joint", "shoulder"), "free joint, then FL_hip_joint"),
        (lambda text: text.replace('name="RL"', 'contype="0"'), "foot RL"),
    ],
)
def test_invalid_model_is_rejected(tmp_path, edit, message):
    with pytest.raises(InputError, match=message):
        EngineFixture(MUJOCO, 1, robot_model=write_external_model(tmp_path, edit))


def test_missing_model_file_is_rejected(tmp_path):
    with pytest.raises(InputError, match="Unitree is not a file"):
        EngineFixture(MUJOCO, 1, robot_model=tmp_path / "Unitree")


def test_legs_are_found_by_name_and_feet_by_position(tmp_path):
    def reverse_legs_and_add_spheres(text):
        root = ElementTree.fromstring(text)
        trunk = root.find("worldbody/body")
        trunk[:] = reversed(trunk)
        for calf in trunk.findall("body/body/body"):
            calf.insert(0, ElementTree.Element("geom", size="0.03", pos="0 0 -0.1"))
        return ElementTree.tostring(root, encoding="unicode")

    robots = [
        EngineFixture(MUJOCO, 1, robot_model=write_external_model(tmp_path, edit))
        for edit in (str, reverse_legs_and_add_spheres)
    ]
    for robot in robots:
        robot.step(100 * (STANDING_POSE_RAD + np.linspace(-0.1, 0.1, 12)), 500)
    expected, actual = (robot.truth.body for robot in robots)
    assert actual.q == pytest.approx(expected.q, abs=1e-4)
    assert actual.foot_load_n == pytest.approx(expected.foot_load_n, abs=0.1)


def test_omitted_scenery_is_reported(tmp_path, caplog):
    EngineFixture(MUJOCO, 1, robot_model=write_external_model(tmp_path))
    assert "has scenery (1 geoms)" in caplog.text
