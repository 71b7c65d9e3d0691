"""Stops of the default policy from its command limits, on steep ground and from a slow walk."""

import numpy as np
import pytest

from gsc_compare.scenarios import CourseStop, FlatStop, LimitStop, Traverse, run_trial
from gsc_core.policy.inference import load_policy

BEYOND_LIMIT = 10.0  # the supervisor limits it to the policy's range
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 5))]


def run_scenario(scenario, seed):
    """Return the outcome, and the simulation at the end of `scenario`."""
    trial = scenario.create_trial(load_policy("default"), seed)
    return run_trial(scenario, trial, {}), trial.simulation


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("signs", [(1, 0, 0), (-1, -1, 1)], ids=str)
def test_robot_stops_from_its_limits_when_the_policy_node_is_killed(signs, seed):
    command = tuple(BEYOND_LIMIT * np.array(signs))
    scenario = LimitStop(name="", label="", command=command, terrain="field:0.06", manoeuvre="kill")
    outcome, simulation = run_scenario(scenario, seed)
    assert outcome == "success"
    assert simulation.state == "standing"
    assert simulation.fault == "policy_late"


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("terrain", ["flight:-0.17", "ramp:30"])
def test_standby_keeps_the_balance_on_steep_ground(terrain, seed):
    scenario = CourseStop(name="", label="", command=(0.6, 0, 0), terrain=terrain, kill_policy=True)
    outcome, simulation = run_scenario(scenario, seed)
    assert outcome == "success"
    assert simulation.state == "standing"


@pytest.mark.parametrize("speed_m_s", [0.05, -0.05])
def test_short_slow_commands_move_the_robot_in_their_direction(speed_m_s):
    scenario = FlatStop(name="", label="", command=(0.05, 0, 0))  # the robot faces +x
    trial = scenario.create_trial(load_policy("default"), 0)
    trial.enable_walking({})
    start_m = trial.position_w[0]
    for _ in range(5):
        trial.hold_command((speed_m_s, 0, 0), 0.5)
        trial.hold_command((0, 0, 0), 1.0)
    assert trial.position_w[0] - start_m == pytest.approx(5 * 0.5 * speed_m_s, rel=0.5)


@pytest.mark.parametrize("seed", SEEDS)
def test_robot_that_meets_stairs_at_speed_slows_down_and_climbs_them(seed):
    scenario = Traverse(name="", label="", command=(1.5, 0, 0), terrain="flight:0.17")
    assert run_scenario(scenario, seed)[0] == "success"


def test_robot_at_top_speed_slows_down_on_rough_ground():
    scenario = FlatStop(name="", label="", command=(BEYOND_LIMIT, 0, 0), terrain="field:0.06")
    trial = scenario.create_trial(load_policy("default"), 0)
    trial.enable_walking({})
    trial.walk_to(scenario.command, 4.0)
    truths = trial.record_command(scenario.command, 3.0, hold_heading=True)
    assert 1.2 < truths.body.linear_velocity_b[:, 0].mean() < 1.7


def test_tight_turn_limits_the_forward_speed():
    scenario = FlatStop(name="", label="", command=(BEYOND_LIMIT, 0, -1.2))
    trial = scenario.create_trial(load_policy("default"), 0)
    trial.enable_walking({})
    trial.hold_command(scenario.command, 2.0)
    body = trial.record_command(scenario.command, 2.0).body
    assert body.linear_velocity_b[:, 0].mean() == pytest.approx(1.3 / 1.2, abs=0.15)
    assert body.angular_velocity_b[:, 2].mean() == pytest.approx(-1.2, abs=0.15)
