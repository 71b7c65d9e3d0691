"""The state that the deployed controller keeps between ticks, and the predicates on it."""

from gsc_core.controller.cpg_state import CpgState
from gsc_core.controller.joint_target import JointTargetState
from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import PerJoint, Record, Vector
from gsc_core.robot.frames import MotorCommand
from gsc_core.runtime.inputs import ControllerConfig, Observation
from gsc_core.runtime.sensing import SensingState
from gsc_core.supervisor.fault_codes import FaultCode
from gsc_core.supervisor.joint_test import JointTest
from gsc_core.supervisor.recovery import Recovery
from gsc_core.supervisor.stance import Stance
from gsc_core.supervisor.state_machine import Supervisor
from gsc_core.supervisor.states import Request, State


class BalancingState(Record):
    """The state that only an adaptive policy uses."""

    leg_velocity_b: Vector  # m/s, from leg odometry alone
    is_holding: bool  # the policy failed at rest, and the joint targets are frozen
    lie_down_wait_s: float  # time since the lie-down request
    settling_s: float  # time at rest since the last disturbance or change of pose


class ControllerState(Record):
    ticks: int
    sensing: SensingState
    supervisor: Supervisor
    cpg: CpgState
    joint_target: JointTargetState
    balancing: BalancingState
    stance: Stance
    joint_test: JointTest
    recovery: Recovery
    requested_command: Vector  # from the remote or ROS, whichever has control
    limited_command: Vector
    pause_reason: FaultCode  # why `requested_command` does not start a walk
    command: Vector  # ramped; the policy's input
    braking: bool  # the policy has a zero command, in order to stop the robot or keep it at rest
    observation: Observation
    action_step: int  # of the last applied action
    action_age_ticks: int
    action_delay_s: float  # from its observation to the tick that applied it
    applied_action_count: int
    q_start: PerJoint  # at the start of the posture transition
    q_target: PerJoint
    rest_position_w: Vector  # m: the position when the motors were last commanded
    stiffness_reduction: float  # 0 is the policy's stiffness
    motors: MotorCommand


@kernel
def is_imported(config: ControllerConfig) -> bool:
    """Return whether the policy's actions are joint targets, and not commands for the CPG."""
    return config.joint_target.period_ticks > 0


@kernel
def is_adaptive(config: ControllerConfig) -> bool:
    """Return whether the policy drives the CPG, and also balances the robot at a zero command."""
    return config.controller.adaptive.enabled and not is_imported(config)


@kernel
def is_following(controller: ControllerState, config: ControllerConfig) -> bool:
    """Return whether the policy is tracking a velocity command."""
    stepping = controller.supervisor.state == State.WALKING and not controller.cpg.stopping
    return stepping and not (controller.braking or config.safety_limits.suspended)


@kernel
def has_valid_command(controller: ControllerState, config: ControllerConfig) -> bool:
    """Return whether the policy can follow the command; an imported one also balances at zero."""
    reason = controller.pause_reason
    return reason == FaultCode.NONE or (reason == FaultCode.ZERO_COMMAND and is_imported(config))


@kernel
def should_stop(controller: ControllerState, config: ControllerConfig) -> bool:
    return not has_valid_command(controller, config) or controller.supervisor.goal != Request.WALK
