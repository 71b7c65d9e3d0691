"""Tests the controller's invariants under arbitrary input."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from factories import sample_body_state, to_rotation
from gsc_core.controller import cpg
from gsc_core.controller.cpg_state import CpgState
from gsc_core.controller.drive import decode_action
from gsc_core.controller.observation import ObservationScales, write_observation
from gsc_core.controller.settings import Configuration
from gsc_core.policy.inference import load_policy
from gsc_core.robot.constants import JOINT_MAX_RAD, JOINT_MIN_RAD
from gsc_core.robot.state import BodyState

MIRRORED_LEGS = [1, 0, 3, 2]
BODY_FLOAT_COUNT = BodyState.dtype().itemsize // 8


@pytest.fixture(scope="module")
def paper_settings():
    return load_policy("paper").info.controller


def run_policy_step(state, packed_settings, body, action, yaw_command):
    cpg.update_measurements(state, packed_settings, body)
    decode_action(state.drive, packed_settings.action, action.astype(np.float32))
    for _ in range(10):
        cpg.advance_cpg(state, packed_settings, (0.0, 0.0, float(yaw_command)))


def assert_within_table_1(state):
    drive = state.drive
    phase = state.phase
    correction = state.correction
    response = state.response
    total_rad = phase.nominal_rad + phase.fast_rad
    for name, (values, low, high) in {
        "stored action": (drive.action, -100, 100),
        "amplitude": (drive.amplitude, 1, 4),
        "radius": (drive.radius, 1, 2),
        "requested cadence": (drive.requested_cadence_rad_s, 8, 30),
        "sagittal": (drive.sagittal_m, -0.04, 0.04),
        "residual": (drive.cadence_rad_s - drive.common_cadence_rad_s, -4, 4),
        "cadence": (drive.cadence_rad_s, 8, 30),
        "nominal": (phase.nominal_rad, [-1, -0.2, -0.2], [0.6, 0.2, 0.2]),
        "total": (total_rad, [-1, -0.6, -0.6], 0.6),
        "phase": (phase.phase_rad, 0, 2 * np.pi),
        "consistency": (correction.consistency_rad, -0.12, 0.12),
        "touchdown phase": (correction.touchdown_rad, -0.06, 0.06),
        "correction": (correction.total_rad, -0.18, 0.18),
        "ground": (response.ground_m, -0.04, 0.04),
        "touchdown": (response.touchdown_m, 0, 0.02),
        "search": (response.search_m, -0.03, 0),
        "support": (response.support, 0, 1),
        "yaw": (state.yaw_offset_m, -0.05, 0.05),
        "joints": (state.q_target, JOINT_MIN_RAD, JOINT_MAX_RAD),
    }.items():
        assert np.all(values >= np.subtract(low, 1e-9)), name
        assert np.all(values <= np.add(high, 1e-9)), name
    assert np.isfinite(state.foot_target_h).all()


FINITE_FLOATS = st.floats(allow_nan=False, allow_infinity=False)
HELD_INPUTS = st.tuples(
    arrays(np.float64, BODY_FLOAT_COUNT, elements=FINITE_FLOATS),
    arrays(np.float32, 12, elements=st.floats(allow_nan=False, allow_infinity=False, width=32)),
    FINITE_FLOATS,
    st.integers(1, 20),
)


@settings(max_examples=60)
@given(st.sampled_from(Configuration), st.lists(HELD_INPUTS, min_size=1, max_size=5))
def test_table_1_bounds_hold_for_any_finite_input(paper_settings, configuration, inputs):
    packed_settings = replace(paper_settings, configuration=configuration).pack()
    state = CpgState.zeros()
    cpg.reset_cpg(state, packed_settings)
    for floats, action, yaw_command, step_count in inputs:
        body = floats.view(BodyState.dtype()).view(np.recarray)[0]
        for _ in range(step_count):
            run_policy_step(state, packed_settings, body, action, yaw_command)
        assert_within_table_1(state)


@pytest.mark.parametrize("signs", [(1, 1, -1, -1), (-1, -1, 1, 1), (1, -1, 1, -1), (1, -1, -1, 1)])
def test_table_1_bounds_hold_when_a_mode_saturates(paper_settings, signs):
    rng, packed_settings, state = (
        np.random.default_rng(0),
        paper_settings.pack(),
        CpgState.zeros(),
    )
    cpg.reset_cpg(state, packed_settings)
    for _ in range(400):
        run_policy_step(
            state, packed_settings, sample_body_state(rng), 1e3 * np.tile(signs, 3), 100.0
        )
        assert_within_table_1(state)
    assert np.abs(state.phase.nominal_rad + state.phase.fast_rad).max() > 0.59


def mirror_joints(values):
    return (values.reshape(4, 3)[MIRRORED_LEGS] * [-1, 1, 1]).ravel()


def mirror_body(body):
    mirrored = BodyState.zeros()
    mirrored.orientation = body.orientation * [1, -1, 1, -1]
    mirrored.linear_velocity_b = body.linear_velocity_b * [1, -1, 1]
    mirrored.angular_velocity_b = body.angular_velocity_b * [-1, 1, -1]
    mirrored.q, mirrored.dq = mirror_joints(body.q), mirror_joints(body.dq)
    mirrored.foot_load_n = body.foot_load_n[MIRRORED_LEGS]
    return mirrored


@pytest.mark.parametrize("seed", range(5))
def test_mirrored_input_gives_mirrored_output(paper_settings, seed):
    rng, packed_settings = np.random.default_rng(seed), paper_settings.pack()
    state, mirrored_state = CpgState.array(2)
    for controller_state in (state, mirrored_state):
        cpg.reset_cpg(controller_state, packed_settings)
    # The mirror image of a trot starts with the other diagonal pair.
    mirrored_state.phase.theta_rad = np.pi
    for name in ("phase_rad", "sin_phase", "cos_phase"):
        mirrored_state.phase[name] = state.phase[name][MIRRORED_LEGS]
    for _ in range(150):
        body, action, yaw_command = sample_body_state(rng), rng.normal(0, 2, (3, 4)), rng.normal()
        run_policy_step(state, packed_settings, body, action.ravel(), yaw_command)
        run_policy_step(
            mirrored_state,
            packed_settings,
            mirror_body(body),
            action[:, MIRRORED_LEGS].ravel(),
            -yaw_command,
        )
        assert mirrored_state.q_target == pytest.approx(mirror_joints(state.q_target), abs=1e-8)


def test_reset_clears_all_state(paper_settings):
    rng, packed_settings = np.random.default_rng(0), paper_settings.pack()
    used_state, new_state = CpgState.array(2)
    cpg.reset_cpg(used_state, packed_settings)
    for _ in range(50):
        run_policy_step(
            used_state, packed_settings, sample_body_state(rng), rng.normal(0, 2, 12), 1.0
        )
    cpg.begin_stop(used_state, packed_settings, 1.0)
    body = sample_body_state(rng)
    for state in (used_state, new_state):
        cpg.reset_cpg(state, packed_settings)
        cpg.update_measurements(state, packed_settings, body)
    assert used_state == new_state


@pytest.mark.parametrize("seed", range(5))
def test_observation_is_invariant_to_heading_and_quaternion_sign(paper_settings, seed):
    rng, packed_settings = np.random.default_rng(seed), paper_settings.pack()
    body, observations = sample_body_state(rng), np.zeros((2, 68), np.float32)
    for out in observations:
        state = CpgState.zeros()
        cpg.reset_cpg(state, packed_settings)
        cpg.update_measurements(state, packed_settings, body)
        write_observation(
            state, packed_settings, body, np.array([0.8, 0.1, 0.4]), ObservationScales().pack(), out
        )
        gravity = to_rotation(body.orientation).inv().apply([0, 0, -1])
        rotated = to_rotation([np.cos(1.7), 0, 0, np.sin(1.7)]) * to_rotation(body.orientation)
        body.orientation = -rotated.as_quat(scalar_first=True)
    expected = np.concatenate(
        [
            2 * body.linear_velocity_b,
            0.25 * body.angular_velocity_b,
            gravity,
            [1.6, 0.2, 0.1],
            body.q - np.tile([0, 0.8, -1.6], 4),
            0.05 * body.dq,
            np.zeros(12),
            body.foot_load_n > 8,
            [0, 0, 0, 0, 1, -1, -1, 1, -1, -1, -1, -1, 0, 0, 0, 0],
        ]
    )
    assert observations == pytest.approx(np.array([expected] * 2), abs=1e-6)
