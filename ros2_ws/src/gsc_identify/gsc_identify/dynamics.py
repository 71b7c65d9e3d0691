"""Inverse dynamics of the Go2 on a moving base, from its own sensors.

All vectors are in the body frame, and moments are about its origin. Accelerations are specific
forces, as an accelerometer reads them, so gravity needs no term of its own.
"""

import math
from typing import Annotated, Any

import numpy as np

from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import Floats, PerJoint, Quaternion, Record, Records, Vector
from gsc_core.jit.vector import (
    Triple,
    Vector3,
    add,
    cross,
    dot,
    rotate_to_body,
    rotate_to_world,
    scale_vector,
    subtract,
)
from gsc_core.robot.constants import FOOT_RADIUS_M, IMU_POSITION_B_M
from gsc_core.robot.description import make_links

_LINKS = make_links()  # the trunk, and then the link of each joint
_MASS_KG = np.array([link.mass_kg for link in _LINKS])
_CENTRE_M = np.array([link.centre_of_mass for link in _LINKS])
_INERTIA_KG_M2 = np.array([link.inertia for link in _LINKS])
_POSITION_M = np.array([link.position for link in _LINKS])
_FOOT_CENTRE_M = _LINKS[-1].shapes[-1].position
_ZERO = (0.0, 0.0, 0.0)

# The columns of the output of `compute_errors`.
TORQUE = slice(0, 12)  # N m: each joint's torque that only a ground force can explain
WRENCH = slice(12, 18)  # N and N m: the wrench that the motion needs, minus the ground's
FOOT_HEIGHT = slice(18, 22)  # m: of each contact point, along the floor's normal
FOOT_LOAD = slice(22, 26)  # N: along the floor's normal
COLUMN_COUNT = 26
_WRENCH, _HEIGHT, _LOAD = WRENCH.start, FOOT_HEIGHT.start, FOOT_LOAD.start


class Interval(Record):
    """The means of the raw readings over a short time. The IMU's are in its own frame."""

    log_index: int
    is_suspended: bool
    orientation: Quaternion
    angular_velocity_rad_s: Vector
    angular_acceleration_rad_s2: Vector
    specific_force_m_s2: Vector
    q: PerJoint
    dq: PerJoint
    ddq: PerJoint
    direction: PerJoint  # the mean sign of `dq`
    stillness: PerJoint  # the fraction of the time in which the joint is at rest
    torque_nm: PerJoint
    torque_per_delay_nm_ms: PerJoint  # zero unless the torque is computed from the commands


class RobotModel(Record):
    """The parameters of the fit. The first eight are the keys of a robot file."""

    payload_kg: float
    centre_of_mass_shift_m: Vector
    joint_offset_rad: PerJoint
    imu_mounting_rad: Vector
    delay_ms: float
    joint_friction_nm: PerJoint
    joint_damping_nm_s_rad: PerJoint
    joint_armature_kg_m2: PerJoint
    # The fraction of its friction that a joint holds at rest. It depends on the joint's load and
    # last motion, so a value from the air does not apply on the feet.
    suspended_static_fraction: PerJoint
    standing_static_fraction: PerJoint
    torque_bias_nm: PerJoint
    accelerometer_bias_m_s2: Vector
    payload_inertia_kg_m2: Vector
    foot_radius_error_m: Annotated[Floats, np.dtype(("f8", 4))]
    foot_flattening_m: float
    foot_compliance_m_n: float


@kernel
def compute_errors(
    models: Records[RobotModel],
    mounting: Quaternion,
    floor_normals_w: Floats,
    reference_delay_ms: float,
    intervals: Records[Interval],
    errors: Floats,
) -> None:
    """Write one row of `errors` for each interval. `mounting` rotates from the IMU to the body."""
    model = models[0]
    for i in range(len(intervals)):
        interval, row = intervals[i], errors[i]
        spin = rotate_to_world(mounting, interval.angular_velocity_rad_s)
        spin_rate = rotate_to_world(mounting, interval.angular_acceleration_rad_s2)
        imu_acceleration = subtract(interval.specific_force_m_s2, model.accelerometer_bias_m_s2)
        acceleration = _accelerate_point(
            rotate_to_world(mounting, imu_acceleration),
            spin,
            spin_rate,
            scale_vector(IMU_POSITION_B_M, -1.0),
        )
        normal_imu = rotate_to_body(interval.orientation, floor_normals_w[interval.log_index])
        normal = rotate_to_world(mounting, normal_imu)

        centre = add(_CENTRE_M[0], model.centre_of_mass_shift_m)
        force = scale_vector(
            _accelerate_point(acceleration, spin, spin_rate, centre), _MASS_KG[0] + model.payload_kg
        )
        moment = add(_compute_euler_moment(0, spin, spin_rate), cross(centre, force))
        for k in range(3):
            row[_WRENCH + k] = force[k]
            row[_WRENCH + 3 + k] = moment[k] + model.payload_inertia_kg_m2[k] * spin_rate[k]
        for joint in range(12):
            row[joint] = _compute_torque_deficit_nm(model, interval, joint, reference_delay_ms)
        for leg in range(4):
            _add_leg(model, interval, leg, acceleration, spin, spin_rate, normal, row)


@kernel
def _compute_torque_deficit_nm(
    model: RobotModel, interval: Interval, joint: int, reference_delay_ms: float
) -> float:
    """Return the torque that the rotor and friction take, minus the motor's torque."""
    static_fractions = (
        model.suspended_static_fraction if interval.is_suspended else model.standing_static_fraction
    )
    held_fraction = static_fractions[joint] * interval.stillness[joint]
    delay_ms = model.delay_ms - reference_delay_ms
    deficit_nm: float = (
        model.joint_armature_kg_m2[joint] * interval.ddq[joint]
        + model.joint_damping_nm_s_rad[joint] * interval.dq[joint]
        + model.joint_friction_nm[joint] * (interval.direction[joint] + held_fraction)
        + model.torque_bias_nm[joint]
        - interval.torque_nm[joint]
        - interval.torque_per_delay_nm_ms[joint] * delay_ms
    )
    return deficit_nm


@kernel
def _add_leg(
    model: RobotModel,
    interval: Interval,
    leg: int,
    acceleration: Triple,
    spin: Triple,
    spin_rate: Triple,
    normal: Triple,
    row: Floats,
) -> None:
    """Add the Newton-Euler terms of the links of `leg` to `row`, and then its ground force."""
    hip = 3 * leg
    roll_rad = interval.q[hip] - model.joint_offset_rad[hip]
    cos_roll, sin_roll = math.cos(roll_rad / 2), math.sin(roll_rad / 2)
    roll_axis, pitch_axis = (1.0, 0.0, 0.0), (0.0, math.cos(roll_rad), math.sin(roll_rad))
    rotation: Any = (1.0, 0.0, 0.0, 0.0)
    origin = hip_origin = thigh_origin = _ZERO
    pitch_rad = 0.0
    for joint in range(hip, hip + 3):
        link, axis = joint + 1, roll_axis if joint == hip else pitch_axis
        arm = rotate_to_world(rotation, _POSITION_M[link])
        origin = add(origin, arm)
        acceleration = _accelerate_point(acceleration, spin, spin_rate, arm)
        joint_spin = scale_vector(axis, interval.dq[joint])
        joint_spin_rate = add(scale_vector(axis, interval.ddq[joint]), cross(spin, joint_spin))
        spin, spin_rate = add(spin, joint_spin), add(spin_rate, joint_spin_rate)
        if joint == hip:
            hip_origin = origin
        else:
            pitch_rad += interval.q[joint] - model.joint_offset_rad[joint]
        if joint == hip + 1:
            thigh_origin = origin
        cos, sin = math.cos(pitch_rad / 2), math.sin(pitch_rad / 2)
        rotation = (cos_roll * cos, sin_roll * cos, cos_roll * sin, sin_roll * sin)

        arm = rotate_to_world(rotation, _CENTRE_M[link])
        force = scale_vector(_accelerate_point(acceleration, spin, spin_rate, arm), _MASS_KG[link])
        link_moment = _compute_euler_moment(
            link, rotate_to_body(rotation, spin), rotate_to_body(rotation, spin_rate)
        )
        moment = add(rotate_to_world(rotation, link_moment), cross(add(origin, arm), force))
        _add_wrench(1.0, force, moment, row)
        row[hip] += dot(roll_axis, subtract(moment, cross(hip_origin, force)))
        if joint > hip:
            row[hip + 1] += dot(pitch_axis, subtract(moment, cross(thigh_origin, force)))
        if joint > hip + 1:
            row[hip + 2] += dot(pitch_axis, subtract(moment, cross(origin, force)))

    foot_centre = add(origin, rotate_to_world(rotation, _FOOT_CENTRE_M))
    contact = subtract(foot_centre, scale_vector(normal, FOOT_RADIUS_M - model.foot_flattening_m))
    jacobian = (
        cross(roll_axis, subtract(contact, hip_origin)),
        cross(pitch_axis, subtract(contact, thigh_origin)),
        cross(pitch_axis, subtract(contact, origin)),
    )
    volume = dot(jacobian[0], cross(jacobian[1], jacobian[2]))
    force = _ZERO
    for k in range(3):  # Cramer's rule for the transposed Jacobian
        dual = cross(jacobian[(k + 1) % 3], jacobian[(k + 2) % 3])
        force = add(force, scale_vector(dual, row[hip + k] / volume))
    _add_wrench(-1.0, force, cross(contact, force), row)
    row[_LOAD + leg] = load_n = dot(force, normal)
    sinkage_m = model.foot_compliance_m_n * load_n + model.foot_radius_error_m[leg]
    row[_HEIGHT + leg] = dot(contact, normal) + sinkage_m


@kernel
def _accelerate_point(
    acceleration: Vector3, spin: Vector3, spin_rate: Vector3, arm: Vector3
) -> Triple:
    """Return the acceleration of the point at `arm` from one with `acceleration`, on one body."""
    return add(acceleration, add(cross(spin_rate, arm), cross(spin, cross(spin, arm))))


@kernel
def _compute_euler_moment(link: int, spin: Triple, spin_rate: Triple) -> Triple:
    return add(_apply_inertia(link, spin_rate), cross(spin, _apply_inertia(link, spin)))


@kernel
def _apply_inertia(link: int, vector: Triple) -> Triple:
    inertia, (x, y, z) = _INERTIA_KG_M2[link], vector
    return (
        inertia[0] * x + inertia[3] * y + inertia[4] * z,
        inertia[3] * x + inertia[1] * y + inertia[5] * z,
        inertia[4] * x + inertia[5] * y + inertia[2] * z,
    )


@kernel
def _add_wrench(sign: float, force: Triple, moment: Triple, row: Floats) -> None:
    for k in range(3):
        row[_WRENCH + k] += sign * force[k]
        row[_WRENCH + 3 + k] += sign * moment[k]
