"""Tests the steering extension's stride, reflexes and stopping."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from adaptive_policy import STEERING_POLICY
from factories import sample_body_state
from gsc_core.controller import cpg
from gsc_core.controller.balance import BalanceState, compute_compliance_offset
from gsc_core.controller.cpg_state import CpgState
from gsc_core.controller.settings import (
    BalanceSettings,
    ControllerSettings,
    SteeringSettings,
)
from gsc_core.controller.steering import compute_stroke
from gsc_core.policy.inference import load_policy
from gsc_core.robot.constants import JOINT_MAX_RAD, JOINT_MIN_RAD
from gsc_core.robot.kinematics import compute_forward_kinematics, get_hip_position_b
from gsc_core.robot.state import BodyState

NO_REFLEXES = BalanceSettings(
    placement_limit_m=0, brace_limit_m=0, level_limit_m=0, incline_limit=0
)


def make_controller(**overrides):
    base_settings = ControllerSettings(
        steering=SteeringSettings(enabled=True),
        balance=NO_REFLEXES,
    )
    state, packed_settings = CpgState.zeros(), replace(base_settings, **overrides).pack()
    cpg.reset_cpg(state, packed_settings)
    return state, packed_settings


def make_moving_body(command=(0, 0, 0)):
    body = BodyState.zeros()
    body.orientation, body.q = [1, 0, 0, 0], np.tile([0, 0.8, -1.6], 4)
    body.linear_velocity_b, body.angular_velocity_b = [*command[:2], 0], [0, 0, command[2]]
    return body


def run_ticks(state, packed_settings, tick_count, command=(0, 0, 0), body=None):
    cpg.update_measurements(
        state, packed_settings, make_moving_body(command) if body is None else body
    )
    for _ in range(tick_count):
        cpg.advance_cpg(state, packed_settings, np.array(command, float))


@pytest.mark.parametrize("command", [(1.2, 0, 0), (-0.6, 0.4, 0), (0, 0, 1.0), (0.5, -0.3, -0.8)])
def test_foot_has_no_slip_in_mid_stance(command):
    state, packed_settings = make_controller(
        steering=SteeringSettings(enabled=True, trim_gain_1_s=0)
    )
    run_ticks(state, packed_settings, 1500, command)
    checked_legs = set()
    for _ in range(400):
        previous_h = state.foot_target_h.copy()
        run_ticks(state, packed_settings, 1, command)
        for leg in np.flatnonzero(np.abs(state.phase.phase_rad - 1.5 * np.pi) < 0.02).tolist():
            foot_b = get_hip_position_b(leg) + previous_h[leg]
            transport_velocity = np.add([*command[:2], 0], np.cross([0, 0, command[2]], foot_b))
            slip = transport_velocity + (state.foot_target_h[leg] - previous_h[leg]) / 1e-3
            assert slip[:2] == pytest.approx([0, 0], abs=0.01)
            checked_legs.add(leg)
    assert len(checked_legs) == 4


@pytest.mark.parametrize(("stance_fraction", "lead_rad"), [(0.4, 0.0), (0.55, 0.8), (0.7, -1.0)])
def test_stroke_has_continuous_slope_with_ground_matching(stance_fraction, lead_rad):
    gains = SteeringSettings(
        stroke_share=stance_fraction, stroke_lead_rad=lead_rad, ground_matching=1
    ).pack()
    phases, step = np.linspace(0, 4 * np.pi, 4001, retstep=True)
    slopes = np.diff([compute_stroke(gains, phase) for phase in phases]) / step * np.pi
    assert np.abs(np.diff(slopes)).max() < 0.05
    assert np.mean(np.abs(slopes + 1) < 1e-6) == pytest.approx(stance_fraction, abs=0.002)


def test_compliance_offset_cancels_deflection_under_vertical_load():
    gains = BalanceSettings(brace_n=(20, 20), brace_feedback=(0.5, 0.5)).pack()
    balance, q = BalanceState.zeros(), np.tile([0.1, 0.7, -1.7], 4)
    balance.load_n[:] = 20
    for leg in range(4):

        def compute_foot_h(delta_rad, leg=leg):
            return np.array(compute_forward_kinematics(leg, q + np.tile(delta_rad, 4))[0])

        torque_nm = np.array(
            [
                30 * (compute_foot_h(1e-6 * axis) - compute_foot_h(0 * axis))[2] / 1e-6
                for axis in np.eye(3)
            ]
        )
        deflection_m = compute_foot_h(torque_nm / 400) - compute_foot_h(np.zeros(3))
        assert compute_compliance_offset(balance, gains, leg, q, 400.0, -1.0) == pytest.approx(
            -deflection_m[:2], rel=0.05
        )


def test_lateral_and_height_actions_move_one_foot_by_a_bounded_amount():
    (state, packed_settings), (baseline, _) = make_controller(), make_controller()
    action = np.zeros(20, np.float32)
    action[[12 + 1, 16 + 2]] = 50, -2
    cpg.apply_action(state, packed_settings, action)
    for controller_state in (state, baseline):
        run_ticks(controller_state, packed_settings, 500)
    expected = np.zeros((4, 3))
    expected[1, 1], expected[2, 2] = 0.08, -0.05
    assert state.foot_target_h - baseline.foot_target_h == pytest.approx(expected, abs=1e-6)


def test_foot_placement_opposes_centripetal_acceleration():
    state, packed_settings = make_controller(balance=replace(NO_REFLEXES, banking_s2=0.03))
    run_ticks(state, packed_settings, 2000, (1.5, 0.5, 1.0))
    acceleration = np.cross([0, 0, 1.0], [1.5, 0.5, 0])[:2]
    assert state.balance.placement_m == pytest.approx(np.tile(-0.03 * acceleration, (4, 1)), 1e-3)


def test_foot_placement_follows_lateral_velocity_error():
    (state, packed_settings), (baseline, _) = (
        make_controller(balance=BalanceSettings()) for _ in range(2)
    )
    packed_settings.steering.trim_gain_1_s = 0
    run_ticks(state, packed_settings, 1500, body=make_moving_body((0, 0.5, 0)))
    run_ticks(baseline, packed_settings, 1500)
    assert (state.foot_target_h - baseline.foot_target_h)[:, 1] == pytest.approx(
        [0.04] * 4, abs=0.012
    )


def test_stop_reaches_standing_pose_continuously_within_1500_ms():
    controller = load_policy(STEERING_POLICY).info.controller
    state, packed_settings = make_controller(**vars(controller))
    standing_pose = state.q_target.copy()
    cpg.apply_action(
        state, packed_settings, np.random.default_rng(0).normal(0, 1, 20).astype(np.float32)
    )
    run_ticks(state, packed_settings, 1000, (1.5, 0.5, 1.2))
    cpg.begin_stop(state, packed_settings, 1.5)
    targets = []
    for _ in range(1500):
        run_ticks(
            state, packed_settings, 1, (1.5, 0.5, 1.2), make_moving_body(state.steering.command)
        )
        targets.append(state.q_target.copy())
    assert np.abs(np.diff(targets, axis=0)).max() < 0.05
    assert targets[-1] == pytest.approx(standing_pose)


FINITE_FLOATS = st.floats(allow_nan=False, allow_infinity=False)


@settings(max_examples=40)
@given(
    arrays(np.float64, BodyState.dtype().itemsize // 8, elements=FINITE_FLOATS),
    arrays(np.float32, 20, elements=st.floats(width=32)),
    arrays(np.float64, 3, elements=st.floats(-10, 10)),
)
def test_foot_targets_and_state_are_bounded_for_any_input(floats, action, command):
    state, packed_settings = make_controller(balance=BalanceSettings(brace_feedback=(1, 1)))
    cpg.apply_action(state, packed_settings, action)
    run_ticks(
        state, packed_settings, 400, command, floats.view(BodyState.dtype()).view(np.recarray)[0]
    )
    assert np.all((state.q_target >= JOINT_MIN_RAD) & (state.q_target <= JOINT_MAX_RAD))
    assert np.abs(state.foot_target_h).max() < 0.7
    assert np.all(np.abs(state.steering.trim) <= [0.3, 0.3, 1.2])
    assert np.abs(state.balance.incline).max() <= 0.2


def test_reset_clears_all_state():
    rng = np.random.default_rng(0)
    (used_state, packed_settings), (new_state, _) = (
        make_controller(balance=BalanceSettings()) for _ in range(2)
    )
    for _ in range(30):
        cpg.apply_action(used_state, packed_settings, rng.normal(0, 2, 20).astype(np.float32))
        run_ticks(used_state, packed_settings, 10, (1, 0.3, -1), sample_body_state(rng))
    for state in (used_state, new_state):
        cpg.reset_cpg(state, packed_settings)
        cpg.update_measurements(state, packed_settings, make_moving_body())
    assert used_state == new_state
