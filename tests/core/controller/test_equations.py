"""Compares the controller with an independent matrix implementation of the paper's equations."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from factories import sample_body_state, to_rotation
from gsc_core.controller import cpg
from gsc_core.controller.correction import compute_consistency_shift_rad
from gsc_core.controller.cpg_state import CpgState
from gsc_core.controller.drive import decode_action
from gsc_core.controller.settings import Configuration, ControllerSettings
from gsc_core.policy.inference import load_policy
from gsc_core.robot.kinematics import compute_forward_kinematics

DT_S = 1e-3
B = 0.5 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
TROT_RAD = np.array([0, np.pi, np.pi, 0])
HIP_POSITIONS_B = 2 * B * [0.1934, 0.0465, 0]


@pytest.fixture(scope="module")
def fitted_settings():
    return replace(ControllerSettings(), templates=load_policy("paper").info.controller.templates)


def compute_psi(phase):
    return np.array([1, np.sin(phase), np.cos(phase), np.sin(2 * phase), np.cos(2 * phase)])


def make_controller(settings):
    state, packed_settings = CpgState.zeros(), settings.pack()
    cpg.reset_cpg(state, packed_settings)
    return state, packed_settings


def apply_action(state, packed_settings, amplitude=0.0, cadence=0.0, sagittal=0.0):
    parts = [np.broadcast_to(part, 4) for part in (amplitude, cadence, sagittal)]
    decode_action(state.drive, packed_settings.action, np.concatenate(parts).astype(np.float32))


def make_level_body(loads_n=0.0):
    body = sample_body_state(np.random.default_rng(0))
    body.orientation, body.q, body.foot_load_n = [1, 0, 0, 0], np.tile([0, 0.8, -1.6], 4), loads_n
    body.linear_velocity_b = body.angular_velocity_b = body.dq = 0
    return body


def run_ticks(state, packed_settings, tick_count, yaw_command=0.0):
    for _ in range(tick_count):
        cpg.advance_cpg(state, packed_settings, (0.0, 0.0, float(yaw_command)))


def test_actions_decode_to_table_1():
    state, packed_settings = make_controller(ControllerSettings())
    raw_action = np.array([-500.0, -2.0, 0.0, 7.0])
    apply_action(state, packed_settings, raw_action, raw_action, raw_action)
    assert state.drive.action == pytest.approx([-100, -2, 0, 7] * 3)
    assert state.drive.amplitude == pytest.approx([1, 1.75, 2.5, 4])
    assert state.drive.requested_cadence_rad_s == pytest.approx([8, 13.5, 19, 30])
    assert state.drive.sagittal_m == pytest.approx([-0.04, -0.02, 0, 0.04])


def test_common_cadence_is_low_pass_filtered_and_leg_residual_saturates():
    state, packed_settings = make_controller(ControllerSettings())
    apply_action(state, packed_settings, cadence=4.0)
    run_ticks(state, packed_settings, 750)
    common = 30 - 11 / np.e
    assert state.drive.common_cadence_rad_s == pytest.approx(common, abs=0.01)
    assert state.drive.cadence_rad_s == pytest.approx([common + 4] * 4, abs=0.01)


def test_amplitude_is_critically_damped():
    state, packed_settings = make_controller(ControllerSettings())
    apply_action(state, packed_settings, amplitude=4.0)
    for time_s in np.arange(1, 200) * DT_S:
        run_ticks(state, packed_settings, 1)
        assert state.drive.radius[0] == pytest.approx(
            2 - (1 + 75 * time_s) * np.exp(-75 * time_s), abs=0.03
        )
        assert state.drive.radius[0] <= 2


@pytest.mark.parametrize("seed", range(5))
def test_each_tick_satisfies_equations_2_to_8(fitted_settings, seed):
    rng = np.random.default_rng(seed)
    state, packed_settings = make_controller(fitted_settings)
    coefficients, precision = (
        np.array(matrix) for matrix in vars(fitted_settings.templates).values()
    )
    for tick in range(700):
        if tick % 10 == 0:
            body = sample_body_state(rng)
            cpg.update_measurements(state, packed_settings, body)
            apply_action(state, packed_settings, *rng.normal(0, 2, (3, 4)))
        previous = np.array([state]).view(np.recarray)[0]
        run_ticks(state, packed_settings, 1)

        # Eqs. 4 and 5, with the foot's velocity and the template's slope by finite differences.
        body_to_world, consistency = to_rotation(body.orientation), np.zeros(4)
        for leg, phase in enumerate(previous.phase.phase_rad):
            foot = np.array(compute_forward_kinematics(leg, body.q)[0])
            relative_velocity = (
                np.array(compute_forward_kinematics(leg, body.q + 1e-7 * body.dq)[0]) - foot
            ) / 1e-7
            transport_velocity = body.linear_velocity_b + np.cross(
                body.angular_velocity_b, HIP_POSITIONS_B[leg] + foot
            )
            vertical_velocity = body_to_world.apply(transport_velocity + relative_velocity)[2]
            y = [
                body.foot_load_n[leg] / 120,
                vertical_velocity / 1.5,
                (np.linalg.norm(foot) - 0.3) / 0.1,
            ]
            c, w = coefficients[leg // 2], precision[leg // 2]
            h = c @ (compute_psi(phase + 1e-6) - compute_psi(phase - 1e-6)) / 2e-6
            gamma = fitted_settings.correction.prior_variance_rad2
            consistency[leg] = h @ w @ (y - c @ compute_psi(phase)) / (h @ w @ h + 1 / gamma)
        delta = np.clip(consistency, -0.12, 0.12) + state.correction.touchdown_rad
        delta = np.clip(delta, -0.18, 0.18)
        assert state.correction.total_rad == pytest.approx(delta, abs=1e-5)

        # Eq. 6
        omega, gravity = state.drive.cadence_rad_s, body_to_world.inv().apply([0, 0, -1])
        roll_rate, pitch_rate, _ = body.angular_velocity_b
        tilt = 2.0 * gravity[:2] + 0.1 * np.array([pitch_rate, -roll_rate])
        eta = np.append(np.clip(-tilt, -0.5, 0.5), 0)
        theta = previous.phase.theta_rad + DT_S * (omega.mean() + 4 * delta.mean())
        fast_rate = -np.diag([8, 8, 6]) @ previous.phase.fast_rad + B.T @ omega
        fast = previous.phase.fast_rad + DT_S * (fast_rate + np.diag([3, 3, 2]) @ B.T @ delta + eta)
        assert state.phase.fast_rad == pytest.approx(fast, abs=1e-7)

        # Eq. 2
        phases = theta + TROT_RAD + B @ (state.phase.nominal_rad + fast)
        assert np.exp(1j * state.phase.phase_rad) == pytest.approx(np.exp(1j * phases), abs=1e-6)

        # Eqs. 7 and 8, once the gait has started
        if tick > 250:
            response, sin = state.response, np.sin(phases)
            x = -0.15 * (state.drive.radius - 1) * np.cos(phases) - 0.06
            x -= state.drive.sagittal_m + state.yaw_offset_m * B[:, 1]
            z = -0.29 + response.ground_m + np.where(sin > 0, 0.12, 0.005) * sin
            z += response.touchdown_m + response.search_m - 0.024 * response.support
            assert state.foot_target_h[:, 0] == pytest.approx(x, abs=1e-6)
            assert state.foot_target_h[:, 2] == pytest.approx(z, abs=1e-6)


@pytest.mark.parametrize("phase", np.linspace(0, 6, 7))
def test_consistency_shift_minimises_least_squares_cost(fitted_settings, phase):
    c, w = (np.array(matrix)[0] for matrix in vars(fitted_settings.templates).values())
    y = c @ compute_psi(phase + 0.01)

    def compute_cost(shift):
        residual = y - c @ compute_psi(phase + shift)
        return residual @ w @ residual + shift**2 / 0.03

    expected_shift = minimize_scalar(compute_cost, bounds=(-0.1, 0.1), options={"xatol": 1e-9}).x
    templates = fitted_settings.templates.pack()
    shift = compute_consistency_shift_rad(
        tuple(y), np.sin(phase), np.cos(phase), templates, 0, 0.03
    )
    assert shift == pytest.approx(expected_shift, rel=0.05)
    assert 0 < shift < 0.01


def test_nominal_mode_tracks_persistent_front_hind_offset_and_decays():
    state, packed_settings = make_controller(ControllerSettings())
    apply_action(state, packed_settings, cadence=np.array([1, 1, -1, -1]) * 4 / 11)  # +-1 rad/s
    run_ticks(state, packed_settings, 10_000)
    assert state.phase.fast_rad == pytest.approx([2 / 8, 0, 0], abs=1e-3)
    assert state.phase.nominal_rad == pytest.approx([2 / 8, 0, 0], abs=1e-3)
    apply_action(state, packed_settings)
    run_ticks(state, packed_settings, 10_000)
    assert state.phase.nominal_rad + state.phase.fast_rad == pytest.approx([0, 0, 0], abs=1e-3)


@pytest.mark.parametrize(
    ("tick_count", "expected_rad"), [(150, 0.029), (180, -0.028), (90, 0.06), (40, 0)]
)
def test_touchdown_corrects_toward_the_scheduled_phase(tick_count, expected_rad):
    state, packed_settings = make_controller(ControllerSettings())
    cpg.update_measurements(state, packed_settings, make_level_body(0.0))
    # At 19 rad/s, FL touchdown is scheduled at tick 165.
    run_ticks(state, packed_settings, tick_count)
    cpg.update_measurements(state, packed_settings, make_level_body([80, 0, 0, 0]))
    assert state.correction.touchdown_rad == pytest.approx([expected_rad, 0, 0, 0], abs=1e-3)


def test_contact_has_hysteresis():
    state, packed_settings = make_controller(ControllerSettings())
    contacts = []
    for load_n in (0, 12, 20, 12, 5):
        cpg.update_measurements(state, packed_settings, make_level_body(load_n))
        contacts.append(state.feedback.contact[0])
    assert contacts == [0, 0, 1, 1, 0]


def measure_response_ranges(configuration, body):
    """Return the minimum and maximum of each contact response field over 2 s."""
    state, packed_settings = make_controller(ControllerSettings(configuration=configuration))
    cpg.update_measurements(state, packed_settings, body)
    history = CpgState.array(2000)
    for tick in range(2000):
        run_ticks(state, packed_settings, 1)
        history[tick] = state
    response = history.response
    return {name: (response[name].min(0), response[name].max(0)) for name in response.dtype.names}


@pytest.mark.parametrize("configuration", Configuration)
def test_configurations_enable_contact_pathways_cumulatively(configuration):
    has_support = configuration >= Configuration.SUPPORT
    has_adaptive_reference = configuration == Configuration.FULL
    unloaded = measure_response_ranges(configuration, make_level_body(0.0))
    assert unloaded["search_m"][0] == pytest.approx([-0.03 * has_support] * 4)
    assert (unloaded["support"][1] > 0.9).all() == has_support
    assert unloaded["force_reference_n"][1] == pytest.approx([75] * 4)

    overloaded = measure_response_ranges(configuration, make_level_body(130.0))
    assert (overloaded["touchdown_m"][1] > 0.018).all() == has_support
    assert not overloaded["support"][1].any()
    assert not overloaded["search_m"][0].any()
    assert (overloaded["force_reference_n"][1] > 100).all() == has_adaptive_reference


def test_ground_reference_raises_foot_on_bump_only_in_stable_contact():
    body = make_level_body(75.0)
    body.q[1:3] = 0.95, -1.9  # the front left foot is 5 cm higher
    low, high = measure_response_ranges(Configuration.BACKBONE, body)["ground_m"]
    assert high[0] > 0.015
    assert (low[1:] < -0.004).all()

    body.linear_velocity_b[2] = 1.0
    assert not np.any(measure_response_ranges(Configuration.BACKBONE, body)["ground_m"])


def test_ground_reference_is_held_without_contact():
    (state, packed_settings), body = make_controller(ControllerSettings()), make_level_body(75.0)
    body.q[1:3] = 0.95, -1.9
    cpg.update_measurements(state, packed_settings, body)
    run_ticks(state, packed_settings, 1000)
    latched_m = state.response.ground_m[0]
    cpg.update_measurements(state, packed_settings, make_level_body([0, 75, 75, 75]))
    run_ticks(state, packed_settings, 1000)
    assert state.response.ground_m[0] == latched_m > 0.015
