"""The joint test of a suspended robot: it moves each joint in turn, sweeps all, and trots."""

import math

from gsc_core.controller import cpg
from gsc_core.controller.cpg_state import CpgState
from gsc_core.controller.settings import ControllerSettings
from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import PerJoint, Record
from gsc_core.jit.scalar import fill_array, move_toward
from gsc_core.robot.constants import JOINT_NAMES, SIDE_SIGN
from gsc_core.system.timing import TICK_S

NO_JOINT = -1

_JOINT_DURATION_S, _TROT_DURATION_S = 1.5, 4.0
_OFFSET_RAD, _OFFSET_RAD_S = 0.3, 0.6
_TROT_AMPLITUDE = 2.0
# For `gsc identify`: the wide part shows gravity and dry friction, and the fast part inertia.
_WIDE_SWEEP_S, _FAST_SWEEP_S, _SWEEP_RAD_S = 12.0, 4.0, 1.5
_WIDE_AMPLITUDE_RAD, _WIDE_PERIOD_S = (0.25, 0.6, 0.55), (3.0, 6.0, 4.0)  # hip, thigh, calf
_FAST_AMPLITUDE_RAD, _FAST_PERIOD_S = 0.1, 0.5
_LEG_NAMES = ("front left", "front right", "rear left", "rear right")
_EXPECTED_MOTIONS = ("leg swings to the robot's left", "leg swings backward", "knee straightens")


class JointTest(Record):
    joint: int  # the index of the moving joint, or NO_JOINT
    offset_rad: PerJoint


def describe_joint_move(joint: int) -> str:
    leg, motion = _LEG_NAMES[joint // 3], _EXPECTED_MOTIONS[joint % 3]
    return f"{JOINT_NAMES[joint]}: the {leg} {motion}, and returns"


@kernel
def move_joints(joint_test: JointTest, elapsed_s: float, running: bool, has_sweep: bool) -> None:
    """Advance the joint offsets by one tick; they ramp back to zero when `running` is false."""
    joint_index, joint_elapsed_s = divmod(elapsed_s, _JOINT_DURATION_S)
    joint_test.joint = int(joint_index) if running and joint_index < 12 else NO_JOINT
    sweep_elapsed_s = elapsed_s - 12 * _JOINT_DURATION_S
    is_sweeping = running and sweep_elapsed_s >= 0.0 and elapsed_s < _get_trot_start_s(has_sweep)
    speed_rad_s = _SWEEP_RAD_S if is_sweeping else _OFFSET_RAD_S
    for joint in range(12):
        target_rad = (
            _OFFSET_RAD
            if joint == joint_test.joint and joint_elapsed_s < 0.5 * _JOINT_DURATION_S
            else 0.0
        )
        if is_sweeping:
            target_rad = _compute_sweep_offset_rad(joint, sweep_elapsed_s)
        joint_test.offset_rad[joint] = move_toward(
            joint_test.offset_rad[joint], target_rad, speed_rad_s * TICK_S
        )


@kernel
def advance_trot(
    gait: CpgState, settings: ControllerSettings, elapsed_s: float, has_sweep: bool
) -> bool:
    """Advance the open-loop trot that follows the sweep; return False once it has ended."""
    if elapsed_s >= _get_trot_start_s(has_sweep):
        gait.drive.common_cadence_rad_s = settings.action.cadence_rad_s[0]
        fill_array(gait.drive.requested_cadence_rad_s, settings.action.cadence_rad_s[0])
        fill_array(gait.drive.amplitude, _TROT_AMPLITUDE)
        cpg.advance_cpg(gait, settings, (0.0, 0.0, 0.0))
    return elapsed_s < _get_trot_start_s(has_sweep) + _TROT_DURATION_S


@kernel
def _get_trot_start_s(has_sweep: bool) -> float:
    sweep_s = _WIDE_SWEEP_S + _FAST_SWEEP_S if has_sweep else 0.0
    return 12 * _JOINT_DURATION_S + sweep_s


@kernel
def _compute_sweep_offset_rad(joint: int, elapsed_s: float) -> float:
    """Return the offset of `joint`. The hips move only outward, so that the legs never cross."""
    amplitude_rad, period_s = _WIDE_AMPLITUDE_RAD[joint % 3], _WIDE_PERIOD_S[joint % 3]
    if elapsed_s >= _WIDE_SWEEP_S:
        amplitude_rad, period_s = _FAST_AMPLITUDE_RAD, _FAST_PERIOD_S
    phase_rad = math.tau * elapsed_s / period_s
    if joint % 3 == 0:
        return SIDE_SIGN[joint // 3] * amplitude_rad * (1.0 - math.cos(phase_rad))
    return amplitude_rad * math.sin(phase_rad)
