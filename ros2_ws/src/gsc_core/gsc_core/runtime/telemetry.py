"""A fixed-size record of each tick, from which the tick can be replayed."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from gsc_core.controller.cpg import MAX_ACTION_SIZE
from gsc_core.controller.cpg_state import CpgState
from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import Bytes, FlagPerJoint, FlagPerLeg, Floats32, Record, Records, Vector
from gsc_core.jit.scalar import copy_array
from gsc_core.robot.calibration import write_encoder_targets
from gsc_core.robot.pd_control import compute_pd_torque_nm
from gsc_core.runtime.controller_state import ControllerState, is_following
from gsc_core.runtime.inputs import ControllerConfig, Inputs
from gsc_core.runtime.tick import run_tick
from gsc_core.supervisor.state_machine import get_reported_state

TICKS_PER_SNAPSHOT = 1000

_Float32 = Annotated[float, np.dtype("f4")]
_Float32x3 = Annotated[Floats32, np.dtype(("f4", 3))]
_Float32x4 = Annotated[Floats32, np.dtype(("f4", 4))]
_Float32x12 = Annotated[Floats32, np.dtype(("f4", 12))]
_UInt8 = Annotated[int, np.dtype("u1")]
_UInt64 = Annotated[int, np.dtype("u8")]


class Stamp(Record):
    sec: Annotated[int, np.dtype("i4")]
    nanosec: Annotated[int, np.dtype("u4")]


class Tick(Record):
    """The binary layout of the body of `gsc_interfaces/Tick`, which documents each field."""

    stamp: Stamp
    tick: _UInt64
    time_s: float
    wanted: Vector
    wanted_time_s: float
    foreign_command_time_s: float
    action_step: _UInt64
    cleared_arming: int
    robot_tick_ms: Annotated[int, np.dtype("u4")]
    orientation: _Float32x4
    gyro_b_rad_s: _Float32x3
    accelerometer_b_m_s2: _Float32x3
    q_rad: _Float32x12
    dq_rad_s: _Float32x12
    torque_nm: _Float32x12
    battery_v: _Float32
    battery_a: _Float32
    action: Annotated[Floats32, np.dtype(("f4", MAX_ACTION_SIZE))]
    velocity_b_m_s: _Float32x3
    position_w_m: _Float32x3
    foot_load_n: _Float32x4
    command: _Float32x3
    envelope: _Float32
    common_phase_rad: _Float32
    phase_rad: _Float32x4
    cadence_rad_s: _Float32x4
    radius: _Float32x4
    nominal_mode_rad: _Float32x3
    fast_mode_rad: _Float32x3
    consistency_correction_rad: _Float32x4
    touchdown_correction_rad: _Float32x4
    phase_correction_rad: _Float32x4
    ground_height_m: _Float32x4
    touchdown_height_m: _Float32x4
    search_height_m: _Float32x4
    support_height_m: _Float32x4
    force_reference_n: _Float32x4
    foot_target_h_m: _Float32x12
    q_target_rad: _Float32x12
    kp_nm_rad: _Float32x12
    kd_nm_s_rad: _Float32x12
    commanded_torque_nm: _Float32x12
    foot_counts: Annotated[NDArray[np.int16], np.dtype(("i2", 4))]
    temperature_c: Annotated[NDArray[np.int8], np.dtype(("i1", 12))]
    motor_on: FlagPerJoint
    remote: Annotated[Bytes, np.dtype(("u1", 40))]
    charge_percent: _UInt8
    request: _UInt8
    script_fault: _UInt8
    policy_ready: bool
    watchdog_alive: bool
    built_in: bool
    contact: FlagPerLeg
    state: _UInt8
    fault: _UInt8
    following: bool
    motors_enabled: bool
    action_source: _UInt8
    reserved: Annotated[Bytes, np.dtype(("u1", (1,)))]
    body_pose: Vector
    body_pose_time_s: float


class Snapshot(Record):
    """The complete state that persists from one tick to the next."""

    time_s: float  # of the last tick
    controller_config: ControllerConfig
    controller: ControllerState


@kernel
def record_tick(
    record: Tick, controller: ControllerState, config: ControllerConfig, inputs: Inputs
) -> None:
    """Fill every field of `record` except its stamp; call directly after `run_tick`."""
    record.tick = controller.ticks - 1
    _record_inputs(record, inputs)
    estimator, motors = controller.sensing.estimator, controller.motors
    body = estimator.body
    copy_array(body.linear_velocity_b, record.velocity_b_m_s)
    copy_array(estimator.position_w, record.position_w_m)
    copy_array(body.foot_load_n, record.foot_load_n)
    copy_array(controller.command, record.command)
    _record_gait(record, controller.cpg, config.controller.contact.support_limit_m)
    if config.safety_limits.suspended:  # the gait is not running, so its contact flags are stale
        for leg in range(4):
            record.contact[leg] = body.foot_load_n[leg] > config.controller.contact.on_n
    write_encoder_targets(config.calibration, motors, record.q_target_rad)  # as sent
    copy_array(motors.kp, record.kp_nm_rad)
    copy_array(motors.kd, record.kd_nm_s_rad)
    for joint in range(12):
        torque_nm = compute_pd_torque_nm(motors, joint, body.q[joint], body.dq[joint])
        record.commanded_torque_nm[joint] = torque_nm
    record.state, record.fault = (
        get_reported_state(controller.supervisor),
        controller.supervisor.fault,
    )
    record.following, record.motors_enabled = is_following(controller, config), motors.enabled


@kernel
def replay_ticks(
    snapshot: Records[Snapshot],
    inputs: Records[Inputs],
    recorded: Records[Tick],
    out: Records[Tick],
) -> None:
    """Replay the inputs of `recorded` on the controller in `snapshot`, recording to `out`."""
    controller, config = snapshot[0].controller, snapshot[0].controller_config
    for i in range(len(recorded)):
        _restore_inputs(inputs[0], recorded[i])
        run_tick(controller, config, inputs[0])
        record_tick(out[i], controller, config, inputs[0])
        if config.safety_limits.suspended:
            # A format 1 bag has stale flags here. The loads that they derive from are compared.
            copy_array(recorded[i].contact, out[i].contact)


@kernel
def _record_gait(record: Tick, gait: CpgState, support_limit_m: float) -> None:
    phase, correction, response = gait.phase, gait.correction, gait.response
    record.envelope, record.common_phase_rad = gait.envelope, phase.theta_rad
    copy_array(phase.phase_rad, record.phase_rad)
    copy_array(gait.drive.cadence_rad_s, record.cadence_rad_s)
    copy_array(gait.drive.radius, record.radius)
    copy_array(phase.nominal_rad, record.nominal_mode_rad)
    copy_array(phase.fast_rad, record.fast_mode_rad)
    copy_array(correction.consistency_rad, record.consistency_correction_rad)
    copy_array(correction.touchdown_rad, record.touchdown_correction_rad)
    copy_array(correction.total_rad, record.phase_correction_rad)
    copy_array(response.ground_m, record.ground_height_m)
    copy_array(response.touchdown_m, record.touchdown_height_m)
    copy_array(response.search_m, record.search_height_m)
    copy_array(response.force_reference_n, record.force_reference_n)
    copy_array(gait.feedback.contact, record.contact)
    for leg in range(4):
        record.support_height_m[leg] = -support_limit_m * response.support[leg]
        copy_array(gait.foot_target_h[leg], record.foot_target_h_m[3 * leg :])


@kernel
def _record_inputs(record: Tick, inputs: Inputs) -> None:
    """Copy `inputs` to `record` losslessly; each field is as wide as in the robot's message."""
    frame, battery, processes = inputs.frame, inputs.frame.battery, inputs.process_status
    record.time_s, record.wanted_time_s = inputs.time_s, inputs.command_time_s
    record.foreign_command_time_s = inputs.foreign_command_time_s
    record.request, record.script_fault = inputs.request, inputs.script_fault
    record.action_step, record.robot_tick_ms = inputs.action.step, frame.tick_ms
    record.policy_ready, record.watchdog_alive = processes.policy_ready, processes.watchdog_alive
    record.built_in, record.cleared_arming = (
        processes.sport_mode_active,
        processes.cleared_arm_request,
    )
    record.battery_v, record.battery_a = battery.voltage_v, battery.current_a
    record.charge_percent = int(battery.charge_percent)
    record.action_source, record.body_pose_time_s = inputs.action.source, inputs.body_pose_time_s
    copy_array(inputs.body_pose, record.body_pose)
    copy_array(inputs.command, record.wanted)
    copy_array(inputs.action.values, record.action)
    copy_array(frame.orientation, record.orientation)
    copy_array(frame.gyro_b, record.gyro_b_rad_s)
    copy_array(frame.accelerometer_b, record.accelerometer_b_m_s2)
    copy_array(frame.q, record.q_rad)
    copy_array(frame.dq, record.dq_rad_s)
    copy_array(frame.torque_nm, record.torque_nm)
    copy_array(frame.motor_on, record.motor_on)
    copy_array(frame.temperature_c, record.temperature_c)
    copy_array(frame.foot_counts, record.foot_counts)
    copy_array(frame.remote, record.remote)


@kernel
def _restore_inputs(inputs: Inputs, record: Tick) -> None:
    frame, battery, processes = inputs.frame, inputs.frame.battery, inputs.process_status
    inputs.time_s, inputs.command_time_s = record.time_s, record.wanted_time_s
    inputs.foreign_command_time_s = record.foreign_command_time_s
    inputs.request, inputs.script_fault = record.request, record.script_fault  # type: ignore[assignment]
    inputs.action.step, frame.tick_ms = record.action_step, record.robot_tick_ms
    processes.policy_ready, processes.watchdog_alive = record.policy_ready, record.watchdog_alive
    processes.sport_mode_active, processes.cleared_arm_request = (
        record.built_in,
        record.cleared_arming,
    )
    battery.voltage_v, battery.current_a = record.battery_v, record.battery_a
    battery.charge_percent = record.charge_percent
    inputs.action.source, inputs.body_pose_time_s = record.action_source, record.body_pose_time_s
    copy_array(record.body_pose, inputs.body_pose)
    copy_array(record.wanted, inputs.command)
    copy_array(record.action, inputs.action.values)
    copy_array(record.orientation, frame.orientation)
    copy_array(record.gyro_b_rad_s, frame.gyro_b)
    copy_array(record.accelerometer_b_m_s2, frame.accelerometer_b)
    copy_array(record.q_rad, frame.q)
    copy_array(record.dq_rad_s, frame.dq)
    copy_array(record.torque_nm, frame.torque_nm)
    copy_array(record.motor_on, frame.motor_on)
    copy_array(record.temperature_c, frame.temperature_c)
    copy_array(record.foot_counts, frame.foot_counts)
    copy_array(record.remote, frame.remote)
