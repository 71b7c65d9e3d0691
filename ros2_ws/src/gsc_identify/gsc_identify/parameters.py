"""The prior of each parameter, and the conversion from the optimiser's vector to a model."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from scipy.spatial.transform import Rotation

from gsc_core.config.robot_file import DEFAULT_DELAY_MS
from gsc_core.jit.records import Floats
from gsc_core.robot import constants as go2
from gsc_identify.dynamics import COLUMN_COUNT, RobotModel, compute_errors

# The nominal value of each field of `RobotModel`, and the standard deviation of its prior.
PRIORS: dict[str, tuple[Any, float]] = {
    "payload_kg": (0.0, 10.0),
    "centre_of_mass_shift_m": (0.0, 0.1),
    "joint_offset_rad": (0.0, 0.05),
    "imu_mounting_rad": (0.0, 0.05),
    "delay_ms": (DEFAULT_DELAY_MS, 20.0),
    "joint_friction_nm": (go2.JOINT_FRICTION_NM, 0.5),
    "joint_damping_nm_s_rad": (go2.JOINT_DAMPING_NM_S_RAD, 0.3),
    "joint_armature_kg_m2": (go2.JOINT_ARMATURE_KG_M2, 0.03),
    # The rest are fitted only so that they widen the uncertainty of what they can imitate.
    "suspended_static_fraction": (0.0, 0.6),
    "standing_static_fraction": (0.0, 0.6),
    "torque_bias_nm": (0.0, 0.03),
    "accelerometer_bias_m_s2": (0.0, 0.02),
    "payload_inertia_kg_m2": (0.0, 0.05),
    "foot_radius_error_m": (0.0, 0.0003),
    "foot_flattening_m": (0.002, 0.002),
    "foot_compliance_m_n": (0.0, 1e-4),
}
IMU_ROLL_INDEX = cast(Any, RobotModel.dtype().fields)["imu_mounting_rad"][1] // 8
_FLOOR_SLOPE_DEVIATION = 0.02
_MINIMA = {"joint_friction_nm": 0.0, "joint_damping_nm_s_rad": 0.0, "joint_armature_kg_m2": 0.005}


@dataclass(frozen=True)
class ParameterSpace:
    """A vector has the fields of `RobotModel`, and then the floor's two slopes for each log."""

    nominal: Floats
    prior_deviation: Floats
    reference_delay_ms: float

    @classmethod
    def create(cls, log_count: int, delay_ms: float) -> "ParameterSpace":
        """Return the space for intervals whose commanded torques assume `delay_ms`."""
        models: Any = np.asarray(RobotModel.array(2))
        for name, (nominal, deviation) in PRIORS.items():
            models[name][0], models[name][1] = nominal, deviation
        models["delay_ms"][0] = delay_ms
        nominals, deviations = np.frombuffer(models.tobytes()).reshape(2, -1)
        slopes = np.full(2 * log_count, _FLOOR_SLOPE_DEVIATION)
        return cls(np.append(nominals, 0.0 * slopes), np.append(deviations, slopes), delay_ms)

    def get_minima(self) -> Floats:
        """Return the lower bound of each parameter, which keeps the model simulable."""
        minima = np.full_like(self.nominal, -np.inf)
        models = to_models(minima)
        for name, minimum in _MINIMA.items():
            models[name] = minimum
        minima[: models.itemsize // 8] = models.view(float)
        return minima

    def compute_errors(self, vector: Floats, intervals: Any) -> Floats:
        """Return the columns of `dynamics.compute_errors`, in the shape of `intervals`."""
        models = to_models(vector)
        slopes = vector[models.itemsize // 8 :].reshape(-1, 2)
        normals_w = np.column_stack([-slopes, np.ones(len(slopes))])
        normals_w /= np.linalg.norm(normals_w, axis=1, keepdims=True)
        mounting = Rotation.from_rotvec(models["imu_mounting_rad"][0]).as_quat(scalar_first=True)
        errors = np.empty((intervals.size, COLUMN_COUNT))
        compute_errors(
            models, mounting, normals_w, self.reference_delay_ms, intervals.ravel(), errors
        )
        return errors.reshape(*intervals.shape, COLUMN_COUNT)


def to_models(vector: Floats) -> Any:
    """Return the start of `vector` as an array of one `RobotModel`."""
    return vector[: RobotModel.dtype().itemsize // 8].copy().view(RobotModel.dtype())
