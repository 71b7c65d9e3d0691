"""Defines the complete state of the controller."""

from gsc_core.controller.balance import (
    BalanceState,
)
from gsc_core.controller.body_pose import (
    BodyPoseState,
)
from gsc_core.controller.contact import (
    ContactResponse,
)
from gsc_core.controller.correction import (
    CorrectionState,
)
from gsc_core.controller.drive import (
    CpgCommand,
)
from gsc_core.controller.feedback import Feedback
from gsc_core.controller.heading import HeadingState
from gsc_core.controller.lift import (
    LiftState,
)
from gsc_core.controller.phase import PhaseState
from gsc_core.controller.settings import ControllerSettings
from gsc_core.controller.steering import (
    SteeringState,
)
from gsc_core.controller.stepping import (
    SteppingState,
)
from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import PerJoint, Record, VectorPerLeg


class CpgState(Record):
    drive: CpgCommand
    feedback: Feedback
    phase: PhaseState
    correction: CorrectionState
    response: ContactResponse
    steering: SteeringState
    balance: BalanceState
    lift: LiftState
    stepping: SteppingState
    heading: HeadingState
    body_pose: BodyPoseState
    yaw_offset_m: float
    envelope: float  # gait scale, from 0 (standing) to 1 (walking)
    stopping: bool
    foot_target_h: VectorPerLeg  # m
    q_target: PerJoint  # rad


@kernel
def get_stepping_weight(cpg: CpgState, settings: ControllerSettings) -> float:
    """Return the scale of the periodic motion, which is 0 while the policy holds a stance."""
    return cpg.stepping.weight if settings.adaptive.enabled else 1.0
