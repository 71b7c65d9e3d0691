"""Exchanges observations and actions with the policy, and ends a walk that is not adaptive."""

import math

from gsc_core.controller import cpg, joint_target
from gsc_core.controller.observation import write_observation
from gsc_core.jit.kernel import kernel
from gsc_core.jit.scalar import fill_array, is_finite, saturate
from gsc_core.runtime.controller_state import ControllerState, is_adaptive, is_imported, should_stop
from gsc_core.runtime.inputs import ACTION_TIMEOUT_S, ActionSource, ControllerConfig, Inputs
from gsc_core.supervisor import command_limits, state_machine
from gsc_core.supervisor.fault_codes import FaultCode, has_fault
from gsc_core.supervisor.states import Request
from gsc_core.system.timing import TICK_S, TICKS_PER_ACTION

_SETTLING_S = 0.05  # an undisturbed robot then keeps its last action, so its stance cannot creep
# Beyond one period. The CPG keeps stepping without actions, but joint targets freeze the legs.
_JOINT_TARGET_TIMEOUT_S = 0.04
_ENVELOPE_AFTER_BRAKING = 0.85  # so that braking does not lengthen the stop
_MAX_OPEN_LOOP_STOP_M_S = 0.82  # above this, an open-loop stop can trip on rough ground


@kernel
def advance_walk(controller: ControllerState, config: ControllerConfig, inputs: Inputs) -> None:
    """Advance a CPG policy that cannot stand; the CPG ends its walk."""
    gait, body = controller.cpg, controller.sensing.estimator.body
    if not gait.stopping:
        apply_action(controller, inputs, config)
        is_stop_due = should_stop(controller, config)
        was_braking = controller.braking
        controller.braking = is_stop_due and _should_policy_brake(controller)
        if is_stop_due and not controller.braking:
            # Bound the estimated speed, because a bad estimate may have caused the stop.
            speed_m_s = saturate(body.linear_velocity_b[0], 1.25 * abs(controller.command[0]))
            cpg.begin_stop(gait, config.controller, speed_m_s)
            if was_braking:
                gait.envelope = min(gait.envelope, _ENVELOPE_AFTER_BRAKING)
        ramp_command(controller, config, controller.braking)
    _update_measurements(controller, config)
    advance_gait(controller, config, inputs)


@kernel
def advance_imported_walk(
    controller: ControllerState, config: ControllerConfig, inputs: Inputs
) -> None:
    """Advance a joint-target policy, which brakes at a zero command before the CPG takes over."""
    gait, state = controller.cpg, controller.joint_target
    supervisor, body = controller.supervisor, controller.sensing.estimator.body
    use_velocity = supervisor.fault != FaultCode.BAD_ESTIMATE
    if not gait.stopping:
        policy_failed = not apply_action(controller, inputs, config)
        controller.braking = should_stop(controller, config)
        has_braked = joint_target.advance_braking(state, body, controller.braking)
        lifted = has_fault(supervisor.active_conditions, FaultCode.LIFTED)
        if has_braked or lifted or policy_failed:
            joint_target.begin_stop(state, gait, config.controller, body, use_velocity, lifted)
        ramp_command(controller, config, controller.braking or state.weight < 1.0)
    _update_measurements(controller, config)
    joint_target.advance_weight(state, gait.stopping)
    if gait.stopping:
        cpg.advance_cpg(gait, config.controller, controller.command)
    elif supervisor.ticks_in_state % config.joint_target.period_ticks == 0:
        values = controller.observation.values
        joint_target.write_observation(body, controller.command, use_velocity, values)
        controller.observation.step += 1
        controller.observation.time_s = inputs.time_s


@kernel
def restart_policy(controller: ControllerState) -> None:
    """Reset the policy's hidden state and its timeout, and discard any pending action."""
    controller.observation.walk += 1
    controller.action_step = controller.observation.step
    controller.action_age_ticks = 0


@kernel
def advance_gait(controller: ControllerState, config: ControllerConfig, inputs: Inputs) -> None:
    """Write the observation if one is due, and advance the CPG by one tick."""
    gait, body = controller.cpg, controller.sensing.estimator.body
    if controller.ticks % TICKS_PER_ACTION == 0 and not gait.stopping:
        values = controller.observation.values
        write_observation(gait, config.controller, body, controller.command, config.scales, values)
        controller.observation.step += 1
        controller.observation.time_s = inputs.time_s
    cpg.advance_cpg(gait, config.controller, controller.command)


@kernel
def ramp_command(controller: ControllerState, config: ControllerConfig, is_zero: bool) -> None:
    acceleration_m_s2 = config.safety_limits.max_acceleration_m_s2
    command_limits.ramp_command(
        controller.limited_command, config.commands, acceleration_m_s2, controller.command
    )
    if is_zero:
        fill_array(controller.command, 0.0)


@kernel
def apply_action(controller: ControllerState, inputs: Inputs, config: ControllerConfig) -> bool:
    """Apply a new action; raise a fault and return False if it is overdue or not finite."""
    action, imported, is_valid = inputs.action, is_imported(config), True
    period_ticks = config.joint_target.period_ticks if imported else TICKS_PER_ACTION
    period_s = period_ticks * TICK_S
    controller.action_age_ticks += 1
    # The nodes may exit during a shutdown. The standby or the CPG then completes the lie-down.
    needs_node = controller.supervisor.goal != Request.LIE_DOWN or not is_adaptive(config)
    if controller.action_step < action.step <= controller.observation.step:
        controller.action_step = action.step
        # The age counts from the observation, so that a constant delay also times out.
        delay_steps = controller.observation.step - action.step
        controller.action_age_ticks = delay_steps * period_ticks
        controller.action_delay_s = (
            inputs.time_s - controller.observation.time_s + delay_steps * period_s
        )
        is_valid = is_finite(action.values)
        controller.applied_action_count += is_valid
        if needs_node and action.source == ActionSource.STANDBY_AFTER_TIMEOUT:
            state_machine.raise_fault(controller.supervisor, FaultCode.POLICY_LATE.value)
        if not is_valid:
            state_machine.raise_fault(controller.supervisor, FaultCode.POLICY_NAN.value)
        elif imported:
            joint_target.apply_action(controller.joint_target, action.values)
        elif controller.balancing.settling_s < _SETTLING_S:
            cpg.apply_action(controller.cpg, config.controller, action.values)
    timeout_s = period_s + _JOINT_TARGET_TIMEOUT_S if imported else ACTION_TIMEOUT_S
    is_late = controller.action_age_ticks * TICK_S > timeout_s
    if is_late and needs_node:
        state_machine.raise_fault(controller.supervisor, FaultCode.POLICY_LATE.value)
    return is_valid and not is_late


@kernel
def _update_measurements(controller: ControllerState, config: ControllerConfig) -> None:
    if controller.ticks % config.controller.hold_ticks == 0:
        body = controller.sensing.estimator.body
        cpg.update_measurements(controller.cpg, config.controller, body)
        if controller.supervisor.fault == FaultCode.BAD_ESTIMATE:
            cpg.override_velocity_feedback(controller.cpg)


@kernel
def _should_policy_brake(controller: ControllerState) -> bool:
    """Return whether the policy should slow the robot before the gait stops.

    This is never true without steering, because the ramped command then stays zero.
    """
    fault, ramped = controller.supervisor.fault, controller.cpg.steering.command
    policy_failed = fault in (FaultCode.POLICY_LATE.value, FaultCode.POLICY_NAN.value)
    estimate_invalid = fault in (FaultCode.BAD_ESTIMATE.value, FaultCode.LIFTED.value)
    too_fast = math.hypot(ramped[0], ramped[1]) > _MAX_OPEN_LOOP_STOP_M_S
    return too_fast and not (policy_failed or estimate_invalid)
