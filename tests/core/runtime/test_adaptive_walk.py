"""An adaptive policy on the deployed stack: rest, stops, the standby, body pose and heading."""

import functools
import logging
import math

import numpy as np
import pytest

from adaptive_policy import STEERING_POLICY, get_adaptive_policy
from factories import FULL_RUN_STATES, make_simulation, to_rotation
from gsc_core.robot.kinematics import compute_foot_position_b
from gsc_core.runtime.adaptive_walk import MAX_LIE_DOWN_WAIT_S
from gsc_core.runtime.control_loop import TICKED
from gsc_core.runtime.inputs import ActionSource
from gsc_core.supervisor.fault_codes import FaultCode
from gsc_core.supervisor.states import Request, State
from gsc_core.system.errors import InputError, RequestRejectedError
from sim_operator import SimOperator

ZERO_COMMAND, FORWARD_COMMAND = (0, 0, 0), (0.5, 0, 0)


@functools.cache
def save_state(command=ZERO_COMMAND, **options):
    operator = SimOperator(policy=get_adaptive_policy(), **options)
    operator.stand()
    operator.command = command
    operator.send_request(Request.WALK, 1.5)
    return operator.save_state()


def record_ticks(operator, seconds):
    ticks, loop = [], operator.simulation.control_loop
    operator.simulation.observers.append(
        lambda events: events & TICKED and ticks.append(loop.tick_record.copy())
    )
    operator.run(seconds)
    operator.simulation.observers.pop()
    return np.array(ticks).view(np.recarray)


def assert_policy_balances_at_rest(operator):
    action_count, loads_n = operator.controller.applied_action_count, []
    operator.run(0.5, lambda: loads_n.append(operator.truth.body.foot_load_n.min()))
    assert operator.controller.applied_action_count - action_count == 50
    assert operator.simulation.state == "standing"
    assert min(loads_n) > 5
    assert operator.falls == 0


def push_forward(operator):
    operator.simulation.apply_force((140, 0, 0), 0.1)


def compute_feet_centre_w(operator):
    body = operator.truth.body
    centre_b = np.mean([compute_foot_position_b(leg, body.q) for leg in range(4)], axis=0)
    return operator.truth.position_w + to_rotation(body.orientation).apply(centre_b)


def get_yaw_pitch_roll_rad(operator):
    return to_rotation(operator.truth.body.orientation).as_euler("ZYX")


def test_settled_robot_keeps_its_action_until_it_is_disturbed():
    operator = SimOperator(policy=get_adaptive_policy())
    operator.stand()
    operator.command = ZERO_COMMAND
    operator.send_request(Request.WALK, 1.5)
    applied_action = operator.controller.cpg.steering.action
    settled_action = applied_action.copy()
    operator.run(0.5)
    assert np.array_equal(applied_action, settled_action)
    operator.simulation.apply_force((0, 90, 0), 0.05)  # too weak to start steps
    assert set(record_ticks(operator, 0.1).state) == {State.STANDING}
    assert not np.array_equal(applied_action, settled_action)


def test_policy_does_not_run_before_walking_is_enabled():
    operator = SimOperator(policy=get_adaptive_policy())
    operator.stand()
    operator.command = FORWARD_COMMAND
    push_forward(operator)
    assert set(record_ticks(operator, 2).state) == {State.STANDING}
    assert operator.controller.observation.step == 0
    operator.command = ZERO_COMMAND
    operator.inputs.request = Request.WALK
    assert set(record_ticks(operator, 1).state) == {State.STANDING}
    assert_policy_balances_at_rest(operator)


STOP_CAUSES = {
    "zero command": lambda operator: setattr(operator, "command", ZERO_COMMAND),
    "stale command": lambda operator: setattr(operator, "command", None),
    "NaN command": lambda operator: setattr(operator, "command", (math.nan, 0, 0)),
    "stand request": lambda operator: operator.simulation.request("stand"),
    **{
        name: lambda operator, name=name: operator.simulation.inject_fault(name)
        for name in ("remote-lost", "bad-estimate", "policy-killed", "policy-late")
    },
}


@pytest.mark.parametrize("cause", STOP_CAUSES)
def test_stop_ends_balanced_under_the_policy_and_a_push_restarts_the_steps(cause):
    operator = save_state(FORWARD_COMMAND)()
    assert operator.state == State.WALKING
    STOP_CAUSES[cause](operator)
    assert not record_ticks(operator, 2.5).command[-1000:].any()
    assert_policy_balances_at_rest(operator)
    push_forward(operator)
    assert operator.run(0.3) == State.WALKING
    operator.run(1.7)
    assert_policy_balances_at_rest(operator)


def test_rejection_names_the_reported_state():
    with pytest.raises(RequestRejectedError, match="cannot reset while standing"):
        save_state()().simulation.request("reset")


def test_lie_down_waits_for_rest_and_has_no_target_step():
    operator = save_state(FORWARD_COMMAND)()
    operator.simulation.request("lie_down")
    ticks = record_ticks(operator, 3.6)
    changes = np.flatnonzero(np.diff(ticks.state)) + 1
    assert ticks.state[changes].tolist() == [State.STANDING, State.LYING_DOWN, State.PASSIVE]
    assert ticks.action_step[changes[1]] - ticks.action_step[changes[0]] >= 29
    assert np.abs(np.diff(ticks.q_target_rad[changes[0] : changes[2]], axis=0)).max() < 0.003
    assert operator.falls == 0


def test_lie_down_does_not_wait_forever_for_rest():
    operator = save_state()()
    state = operator.simulation.control_loop.state_dict()
    state["records"]["loop_config"]["controller_config"]["controller"]["adaptive"][
        "step_speed_m_s"
    ] = 0.0
    operator.simulation.control_loop.load_state_dict(state)  # any motion now counts as a push
    operator.run(0.5)
    assert operator.send_request(Request.LIE_DOWN, MAX_LIE_DOWN_WAIT_S) == State.WALKING
    assert operator.run(3.6) == State.PASSIVE
    assert operator.falls == 0


@pytest.mark.parametrize(
    ("command", "states"),
    [
        (FORWARD_COMMAND, FULL_RUN_STATES),
        (ZERO_COMMAND, ["passive", "standing_up", "standing", "lying_down", "passive"]),
    ],
)
def test_scripted_walk_ends_passive(command, states):
    summary = make_simulation(command=command, seconds=1, policy=get_adaptive_policy()).run()
    assert summary["states"] == states
    assert summary["fault"] is None


def test_standby_acts_20_ms_after_the_last_action_and_the_fault_follows_at_the_timeout():
    operator = save_state(FORWARD_COMMAND)()
    before = record_ticks(operator, 0.02)
    operator.simulation.inject_fault("policy-killed")
    ticks = np.concatenate([before, record_ticks(operator, 0.3)]).view(np.recarray)
    rows = np.flatnonzero(np.diff(ticks.action_step)) + 1
    assert sorted(np.diff(rows))[-2:] == [10, 20]
    last_node_row = rows[ticks.action_source[rows] == ActionSource.POLICY_NODE][-1]
    assert np.argmax(ticks.fault == FaultCode.POLICY_LATE) - last_node_row == 110


def test_policy_node_may_exit_during_a_lie_down():
    operator = save_state(FORWARD_COMMAND)()
    operator.simulation.inject_fault("policy-killed")
    assert operator.send_request(Request.LIE_DOWN, 3.6) == State.PASSIVE
    assert operator.fault == FaultCode.NONE


def test_lie_down_without_any_action_is_no_fault_and_allows_the_hand_back(monkeypatch):
    operator = save_state(FORWARD_COMMAND)()
    monkeypatch.setattr(operator.simulation, "_run_policy", lambda: None)
    assert operator.send_request(Request.LIE_DOWN, 3.6) == State.PASSIVE
    assert operator.simulation.control_loop.status.can_restore_sport_mode
    assert operator.falls == 0


def test_walk_resumes_on_a_policy_node_that_was_late():
    operator = save_state(FORWARD_COMMAND)()
    operator.simulation.inject_fault("policy-late")
    assert operator.run(2) == State.STANDING
    assert operator.fault == FaultCode.POLICY_LATE
    assert operator.send_request(Request.WALK, 0.5) == State.WALKING
    assert operator.fault == FaultCode.NONE
    assert operator.inputs.action.source == ActionSource.POLICY_NODE


@pytest.mark.parametrize("command", [ZERO_COMMAND, FORWARD_COMMAND])
def test_gait_stops_alone_without_any_action(command, monkeypatch):
    operator = save_state(command)()
    monkeypatch.setattr(operator.simulation, "_run_policy", lambda: None)
    assert operator.run(1.5) == State.STANDING
    assert operator.fault == FaultCode.POLICY_LATE
    step = operator.controller.observation.step
    operator.run(0.1)
    assert operator.controller.observation.step == step
    assert operator.falls == 0


def test_robot_at_rest_holds_its_stance_without_a_policy_until_it_is_enabled_again(monkeypatch):
    operator = save_state()()
    operator.simulation.set_body_pose(0.26, pitch=0.1)
    operator.run(1)
    stance_rad = operator.controller.q_target.copy()
    with monkeypatch.context() as patch:
        patch.setattr(operator.simulation, "_run_policy", lambda: None)
        assert operator.run(2) == State.STANDING
    assert operator.fault == FaultCode.POLICY_LATE
    assert operator.controller.q_target == pytest.approx(stance_rad, abs=0.03)
    operator.send_request(Request.WALK)
    assert_policy_balances_at_rest(operator)


def test_held_stance_lies_down():
    operator = save_state()()
    operator.simulation.inject_fault("policy-nan")
    operator.run(0.1)
    assert operator.send_request(Request.LIE_DOWN, 2.0) == State.PASSIVE


def test_stop_without_a_policy_takes_no_backward_step():
    operator = save_state((0.05, 0, 0))()
    start_m = compute_feet_centre_w(operator)[0]
    operator.simulation.inject_fault("policy-nan")
    assert operator.run(2) == State.STANDING
    assert operator.fault == FaultCode.POLICY_NAN
    assert compute_feet_centre_w(operator)[0] - start_m == pytest.approx(0.015, abs=0.015)


def test_oscillation_at_rest_has_the_standing_threshold():
    operator = save_state()()
    operator.robot.state.faults.oscillation_nm, operator.robot.state.faults.oscillation_hz = 15, 8
    assert operator.run(1) == State.DAMPING
    assert operator.fault == FaultCode.OSCILLATION


def test_body_takes_the_pose_at_rest_and_returns_to_neutral_after_the_timeout():
    operator = save_state()()
    neutral_height_m = operator.truth.position_w[2]
    operator.run(1.5, lambda: operator.simulation.controller.set_body_pose(0.26, 0.15, -0.1))
    assert operator.truth.position_w[2] - neutral_height_m == pytest.approx(-0.05, abs=0.01)
    assert get_yaw_pitch_roll_rad(operator)[1:] == pytest.approx((-0.1, 0.15), abs=0.04)
    assert_policy_balances_at_rest(operator)
    operator.run(1)
    assert operator.truth.position_w[2] == pytest.approx(neutral_height_m, abs=0.005)
    assert get_yaw_pitch_roll_rad(operator)[1:] == pytest.approx((0, 0), abs=0.03)


def test_walking_body_takes_only_the_height():
    operator, samples = save_state(FORWARD_COMMAND)(), []
    neutral_height_m = operator.truth.position_w[2]
    operator.simulation.set_body_pose(0.25, roll=0.2)
    operator.run(1)
    operator.run(
        1,
        lambda: samples.append((operator.truth.position_w[2], get_yaw_pitch_roll_rad(operator)[2])),
    )
    assert np.mean(samples, 0) == pytest.approx((neutral_height_m - 0.06, 0), abs=0.02)


def test_pose_is_neutral_after_a_stand_request():
    operator = save_state()()
    neutral_height_m = operator.truth.position_w[2]
    operator.simulation.set_body_pose(0.2)
    operator.send_request(Request.STAND, 1)
    assert operator.truth.position_w[2] == pytest.approx(neutral_height_m, abs=0.005)


def test_pose_that_is_not_finite_is_rejected_or_ignored():
    operator = save_state()()
    with pytest.raises(InputError, match=r"body pose \(height, roll, pitch\)"):
        operator.simulation.set_body_pose(math.nan)
    operator.simulation.control_loop.set_body_pose((0.25, math.nan, 0), operator.inputs.time_s)
    assert_policy_balances_at_rest(operator)


def test_policy_that_is_not_adaptive_ignores_the_pose_with_one_warning(caplog):
    posed, plain = (make_simulation(seconds=0.5, policy=STEERING_POLICY) for _ in range(2))
    with caplog.at_level(logging.WARNING):
        posed.set_body_pose(0.2)
        posed.set_body_pose(0.22, 0.1)
    assert caplog.text.count("the body pose is ignored") == 1
    assert posed.run(3.2) == plain.run(3.2)


def test_heading_is_held_with_joint_offsets():
    operator = save_state(FORWARD_COMMAND, max_joint_offset_rad=0.035, seed=2)()
    start_rad = get_yaw_pitch_roll_rad(operator)[0]
    operator.simulation.apply_force((0, 0, 0), 0.3, torque=(0, 0, 5))
    operator.run(8)
    assert abs(get_yaw_pitch_roll_rad(operator)[0] - start_rad) < math.radians(2)
