"""Each user of a robot file applies it."""

import numpy as np
import pytest

import gsc_go2
from gsc_compare.robot_setup import RobotSetup
from gsc_compare.suites import SCENARIOS
from gsc_core.config.nodes import ControllerParameters
from gsc_core.config.robot_file import load_robot_file
from gsc_cpg_controller.parameters import create_channels
from gsc_training.config.recipe_loader import load_recipe
from gsc_training.config.robot_centring import centre_recipe, centre_task
from gsc_training.evaluate import EvalConfig, make_eval_env
from gsc_training.task.settings import EpisodeSettings, TaskSettings

OFFSETS_RAD = (0.05, -0.04, 0.06) * 4
SENSOR_ERRORS = f"joint_offset_rad: {list(OFFSETS_RAD)}\nimu_mounting_rad: [0.03, -0.05, 0.08]"
DYNAMICS = """payload_kg: 4
centre_of_mass_shift_m: [0.03, -0.02, 0.01]
delay_ms: 8
joint_friction_nm: [0.1, 0.3, 0.5]
joint_damping_nm_s_rad: [0.2, 0.3, 0.4]
joint_armature_kg_m2: [0.01, 0.02, 0.03]"""


@pytest.fixture
def robot_path(tmp_path):
    (tmp_path / "robot.yaml").write_text(f"format: 1\n{SENSOR_ERRORS}\n{DYNAMICS}")
    return tmp_path / "robot.yaml"


def stand_up(simulation):
    simulation.run(0.6)
    simulation.request("stand")
    simulation.run(3.0)
    body = simulation.ground_truth.body
    return np.append(body.q, body.orientation[1:3])


def test_calibrated_robot_stands_as_a_flawless_one_and_replays_exactly(tmp_path):
    (path := tmp_path / "robot.yaml").write_text(f"format: 1\n{SENSOR_ERRORS}")
    expected = stand_up(gsc_go2.Simulation("paper"))
    uncalibrated = stand_up(gsc_go2.Simulation("paper", robot_config=path, calibration="none"))
    assert np.abs(uncalibrated - expected).max() > 0.03

    simulation = gsc_go2.Simulation("paper", robot_config=path)
    with gsc_go2.record_bag(simulation, tmp_path / "bag"):
        assert stand_up(simulation) == pytest.approx(expected, abs=0.005)
        simulation.request("walk")
        simulation.set_command(0.8)
        simulation.run(1.0)
    path.unlink()
    assert gsc_go2.replay_bag(tmp_path / "bag")["exact"]


def test_controller_node_applies_the_calibration(robot_path):
    parameters = ControllerParameters(interface="lo", domain=1, robot_config=robot_path)
    config = create_channels(parameters, gsc_go2.load_policy("paper").info).setup.loop_config
    assert tuple(config.controller_config.calibration.joint_offset_rad) == OFFSETS_RAD


def check_model(batch, payload_kg):
    assert batch.expand("body_mass")[:, 1] == pytest.approx(6.921 + payload_kg)
    assert batch.expand("dof_frictionloss")[0, 6:9] == pytest.approx([0.1, 0.3, 0.5])
    assert batch.model.dof_damping[6:9] == pytest.approx([0.2, 0.3, 0.4])
    assert batch.model.dof_armature[6:9] == pytest.approx([0.01, 0.02, 0.03])


def test_comparison_adds_its_flaws_to_the_robot(robot_path):
    setup = RobotSetup(robot=load_robot_file(robot_path))
    trial = SCENARIOS["flaws/payload"].create_trial(gsc_go2.load_policy("paper"), 0, setup)
    check_model(trial.robot._engine.batch, payload_kg=7)
    assert tuple(trial.robot.state.motors.zero_offset_rad) == OFFSETS_RAD
    assert setup.to_json_data()["calibration"] == {}


def test_evaluation_simulates_the_robot(robot_path):
    info = gsc_go2.load_policy("paper").info
    config = EvalConfig("flat", 2, 1.0, 0, robot=load_robot_file(robot_path))
    env = make_eval_env(info.controller, info.scales, config, config.make_episode_settings())
    batch = env.groups[0].engine.batch
    check_model(batch, payload_kg=4)
    assert batch.expand("body_ipos")[0, 1] == pytest.approx([0.051112, -0.02, 0.004634])
    assert set(env.env_states.randomization.actuator_delay_ticks) == {8}


def test_training_ranges_move_to_the_robot_and_keep_their_widths(robot_path):
    ranges = {"added_mass_kg": (-1, 1), "actuator_delay_s": (0, 0.02)}
    task = TaskSettings(episode=EpisodeSettings(joint_friction_share=(0, 1.6), **ranges))
    episode = centre_task(task, load_robot_file(robot_path)).episode
    assert episode.added_mass_kg == (3, 5)
    assert episode.actuator_delay_s == (0, 0.02)
    assert episode.joint_friction_share == (0.2, 1.8)
    assert centre_task(task, load_robot_file(None)) == task


def test_every_terrain_of_a_curriculum_is_centred(robot_path):
    recipe = load_recipe("default")
    centred = centre_recipe(recipe, load_robot_file(robot_path))
    for update in (0, recipe.guided.updates):
        episodes = centred.guided.get_task_at(update, centred.task).episodes
        assert {episode.added_mass_kg for episode in episodes} == {(0.5, 7.5), (1.5, 6.5)}
        assert max(episode.actuator_delay_s[1] for episode in episodes) == 0.045
    assert centre_recipe(recipe, load_robot_file(None)) == recipe
