"""The response of the leg phases to prescribed sensory timing, with no physics (section 3.6).

Each leg's input is its template at a prescribed phase: a steady trot, shifted in one mode.
"""

import math
from itertools import product
from typing import Any

import numpy as np

from gsc_core.controller.correction import advance_correction, compute_harmonics
from gsc_core.controller.cpg_state import CpgState
from gsc_core.controller.phase import TROT_RAD, advance_phase, get_basis_row, update_leg_phases
from gsc_core.controller.settings import ControllerSettings
from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import Floats, Records
from gsc_core.system.timing import TICK_S
from gsc_study.tables import Row

MODES = ("front-hind", "left-right", "diagonal")
AMPLITUDES_RAD, DWELLS_CYCLES = (0.15, 0.30, 0.45), (1, 2, 4, 8)
PLOTTED_DEMAND = {"amplitude_rad": 0.30, "dwell_cycles": 4}  # for Figure 9's traces
_DEMAND_SEQUENCES = {
    "changing": (0, 1, -1, 1, 0),
    "noisy": (0, 1, -1, 1, 0),
    "constant": (0, 1, 1, 1, 1),
}
_INITIAL_PHASE_COUNT = 12
_NOISE_AUTOCORRELATION = 0.8  # between measurements, as in the persistent disturbance
_BASIS = np.array([get_basis_row.py_func(leg) for leg in range(4)])  # type: ignore[attr-defined]


def simulate_response(
    controller: ControllerSettings,
    demand_rad: Floats,
    initial_phase_rad: float = 0.0,
    noise_rng: np.random.Generator | None = None,
) -> tuple[Floats, Floats]:
    """Return the phase modes and each leg's consistency correction for a (ticks, 3) demand."""
    hold_ticks, cadence_rad_s = controller.hold_ticks, _get_mid_cadence_rad_s(controller)
    measurement_ticks = np.arange(0, len(demand_rad), hold_ticks)
    common_rad = initial_phase_rad + cadence_rad_s * TICK_S * (
        measurement_ticks + 0.5 * (hold_ticks - 1)
    )
    phases_rad = common_rad[:, None] + TROT_RAD + demand_rad[measurement_ticks] @ _BASIS.T
    psi, _ = compute_harmonics.py_func(np.sin(phases_rad), np.cos(phases_rad))  # type: ignore[attr-defined]
    coefficients = np.repeat(controller.templates.coefficients, 2, axis=0)
    signals = np.einsum("lsk,ktl->tls", coefficients, np.broadcast_arrays(*psi))
    if noise_rng:
        signals += _sample_template_noise(controller, len(signals), noise_rng)

    settings, cpgs = ControllerSettings.array(1), CpgState.array(1)
    settings[0] = controller.pack()
    cpgs.phase.theta_rad, cpgs.drive.cadence_rad_s = initial_phase_rad, cadence_rad_s
    modes_rad, corrections_rad = np.zeros_like(demand_rad), np.zeros((len(demand_rad), 4))
    record_arrays: Any = map(np.asarray, (cpgs, settings))
    _run_phase_dynamics(*record_arrays, np.ascontiguousarray(signals), modes_rad, corrections_rad)  # type: ignore[call-arg]
    return modes_rad, corrections_rad


def compute_response_table(controller: ControllerSettings) -> list[Row]:
    """Return a row for each demand, mode, amplitude and dwell.

    Each row averages over 12 initial phases and both signs of the amplitude.
    """
    rows, rng = [], np.random.default_rng(0)
    limit_rad = controller.correction.consistency_limit_rad
    for demand, mode, amplitude_rad, dwell in product(
        _DEMAND_SEQUENCES, range(3), AMPLITUDES_RAD, DWELLS_CYCLES
    ):
        squared_errors, static_squared_errors, gains, clipped_fractions = [], [], [], []
        for sign, phase_index in product((1, -1), range(_INITIAL_PHASE_COUNT)):
            demand_rad = _make_demand_rad(controller, demand, mode, sign * amplitude_rad, dwell)
            noise_rng = rng if demand == "noisy" else None
            phase_rad = math.tau * phase_index / _INITIAL_PHASE_COUNT
            modes_rad, corrections_rad = simulate_response(
                controller, demand_rad, phase_rad, noise_rng
            )
            squared_errors.append(np.mean(((modes_rad - demand_rad) @ _BASIS.T) ** 2))
            static_squared_errors.append(
                np.mean(((demand_rad.mean(0) - demand_rad) @ _BASIS.T) ** 2)
            )
            gains.append(demand_rad[:, mode] @ modes_rad / np.sum(demand_rad**2))
            clipped_fractions.append(np.mean(np.abs(corrections_rad) >= limit_rad))
        gain = np.mean(gains, axis=0)
        rows.append(
            {
                "demand": demand,
                "mode": MODES[mode],
                "amplitude_rad": amplitude_rad,
                "dwell_cycles": dwell,
                "rmse_rad": math.sqrt(np.mean(squared_errors)),
                "best_static_rmse_rad": math.sqrt(np.mean(static_squared_errors)),
                "gain": float(gain[mode]),
                "off_axis_gain": float(np.abs(np.delete(gain, mode)).max()),
                "clipped_share": float(np.mean(clipped_fractions)),
            }
        )
    return rows


def compute_response_traces(controller: ControllerSettings) -> list[Row]:
    """Return each mode's response to the changing demand, sampled every 20 ms."""
    rows = []
    for mode, name in enumerate(MODES):
        demand_rad = _make_demand_rad(controller, "changing", mode, *PLOTTED_DEMAND.values())
        modes_rad, _ = simulate_response(controller, demand_rad)
        rows += [
            {
                "mode": name,
                "time_s": tick * TICK_S,
                "demand_rad": float(demand_rad[tick, mode]),
                "response_rad": round(float(modes_rad[tick, mode]), 5),
            }
            for tick in range(0, len(demand_rad), 20)
        ]
    return rows


def _get_mid_cadence_rad_s(controller: ControllerSettings) -> float:
    return sum(controller.action.cadence_rad_s) / 2


def _make_demand_rad(
    controller: ControllerSettings,
    demand: str,
    mode: int,
    amplitude_rad: float,
    dwell_cycles: float,
) -> Floats:
    dwell_ticks = round(dwell_cycles * math.tau / _get_mid_cadence_rad_s(controller) / TICK_S)
    steps = np.repeat(_DEMAND_SEQUENCES[demand], dwell_ticks)
    return np.outer(amplitude_rad * steps, np.eye(3)[mode])


def _sample_template_noise(
    controller: ControllerSettings, sample_count: int, rng: np.random.Generator
) -> Floats:
    """Sample time-correlated noise with the residual covariance of the template fit."""
    cholesky_factor = np.linalg.cholesky(
        np.linalg.inv(np.repeat(controller.templates.precision, 2, axis=0))
    )
    noise: Floats = np.einsum(
        "lij,tlj->tli", cholesky_factor, rng.standard_normal((sample_count, 4, 3))
    )
    for step in range(1, sample_count):
        noise[step] = (
            _NOISE_AUTOCORRELATION * noise[step - 1]
            + math.sqrt(1 - _NOISE_AUTOCORRELATION**2) * noise[step]
        )
    return noise


@kernel
def _run_phase_dynamics(
    cpgs: Records[CpgState],
    settings_array: Records[ControllerSettings],
    signals: Floats,
    modes_rad: Floats,
    corrections_rad: Floats,
) -> None:
    phase_state, feedback, correction = cpgs[0].phase, cpgs[0].feedback, cpgs[0].correction
    settings, scales = settings_array[0], settings_array[0].correction
    update_leg_phases(phase_state)
    for tick in range(len(modes_rad)):
        for leg in range(4):
            force, rise, length = signals[tick // settings.hold_ticks, leg]
            feedback.load_n[leg] = force * scales.force_scale_n
            feedback.foot_velocity_z_w_m_s[leg] = rise * scales.velocity_scale_m_s
            feedback.leg_length_m[leg] = scales.rest_length_m + length * scales.length_scale_m
        advance_correction(correction, scales, settings.templates, phase_state, feedback)
        cadence_rad_s = cpgs[0].drive.cadence_rad_s
        advance_phase(
            phase_state, settings.phase, cadence_rad_s, correction.total_rad, (0.0, 0.0, 0.0)
        )
        for mode in range(3):
            modes_rad[tick, mode] = phase_state.nominal_rad[mode] + phase_state.fast_rad[mode]
        for leg in range(4):
            corrections_rad[tick, leg] = correction.consistency_rad[leg]
