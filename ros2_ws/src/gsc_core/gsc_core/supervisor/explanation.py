"""Explain a fault to the operator, with the readings that caused it."""

import numpy as np

from gsc_core.jit.records import PerJoint
from gsc_core.robot.constants import JOINT_NAMES
from gsc_core.supervisor.fault_codes import EXPLANATIONS, FaultCode
from gsc_core.supervisor.fault_detection import OVERHEAT_C, WARM_C

_LIMITS_C = {FaultCode.WARM: WARM_C, FaultCode.OVERHEAT: OVERHEAT_C}


def explain_fault(code: FaultCode, temperature_c: PerJoint) -> str:
    return EXPLANATIONS[code] + describe_hottest_motor(code, temperature_c)


def describe_hottest_motor(code: FaultCode, temperature_c: PerJoint) -> str:
    """Return a suffix that names the hottest motor if `code` is a heat fault, or else nothing."""
    if code not in _LIMITS_C:
        return ""
    joint = int(np.argmax(temperature_c))
    name = JOINT_NAMES[joint].removesuffix("_joint")
    return f" ({name} at {temperature_c[joint]:.0f} °C; the limit is {_LIMITS_C[code]:g} °C)"
