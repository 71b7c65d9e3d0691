"""The deployed control loop and its policy in one process, for any robot or simulator."""

import logging
import math
import os
from typing import Any, Self

import numpy as np

from gsc_core.config.option_groups import RobotFileOptions
from gsc_core.config.robot_file import load_robot_file
from gsc_core.jit.records import Floats32
from gsc_core.jit.vector import Triple
from gsc_core.policy.inference import Policy, load_policy
from gsc_core.robot.frames import StateFrame
from gsc_core.runtime.control_loop import OBSERVATION, ControlLoop, LoopConfig
from gsc_core.runtime.inputs import BODY_POSE_IGNORED, ActionSource, SafetyLimits
from gsc_core.runtime.loop_config import make_loop_config
from gsc_core.runtime.robot_io import JointCommand, RobotState, to_finite_vector, to_float_array
from gsc_core.runtime.scenario import ScenarioMode
from gsc_core.runtime.warm_up import warm_up_api_controller
from gsc_core.supervisor.fault_codes import FaultCode
from gsc_core.supervisor.state_machine import get_reported_state
from gsc_core.supervisor.states import Request, State, describe_rejection, get_rejection_code
from gsc_core.system.errors import InputError, RequestRejectedError
from gsc_core.system.timing import TICK_S
from gsc_core.unitree.codec import STATE_BYTES, encode_state

logger = logging.getLogger(__name__)

type PolicySource = str | os.PathLike[str] | Policy

_REQUESTS = {str(request): request for request in Request if request != Request.NONE}
# The `StateFrame` field that receives each `RobotState` field.
_REQUIRED_FIELDS = {
    "orientation": "orientation",
    "angular_velocity": "gyro_b",
    "linear_acceleration": "accelerometer_b",
    "joint_position": "q",
    "joint_velocity": "dq",
    "joint_torque": "torque_nm",
}
_OPTIONAL_FIELDS = {
    "foot_force_counts": "foot_counts",
    "motor_temperature": "temperature_c",
    "motor_enabled": "motor_on",
}


def resolve_policy(policy: PolicySource) -> Policy:
    """Return `policy`, loading it first if it is a name or a path."""
    if isinstance(policy, Policy):
        return policy
    if not isinstance(policy, str | os.PathLike):
        raise InputError(f"policy is {policy!r}; expected a name, a path or a loaded Policy")
    return load_policy(os.fspath(policy))


class Controller:
    """The deployed stack: estimator, supervisor, policy, CPG and inverse kinematics.

    It starts passive, needs no remote, and measures time by counting calls to `step`.

    Args:
        policy: "default", "paper", the path of a policy file, or a result of `load_policy`.
        max_command: The largest magnitudes of vx and vy in m/s, and of the yaw rate in rad/s.
            The range that the policy was trained on always applies.
        max_acceleration: The limit on the command's growth, in m/s^2; twice that in rad/s^2.
        robot_config: A robot file, whose joint offsets and IMU angles are corrected.

    Raises:
        InputError: A file cannot be loaded, or a limit is invalid.
    """

    def __init__(
        self,
        policy: PolicySource = "default",
        *,
        max_command: Triple = (math.inf, math.inf, math.inf),
        max_acceleration: float = math.inf,
        robot_config: str | os.PathLike[str] | None = None,
    ) -> None:
        if not (to_float_array("max_command", max_command, (3,)) >= 0).all():
            raise InputError(f"max_command is {max_command}; expected three numbers of at least 0")
        if not to_float_array("max_acceleration", max_acceleration, ()) > 0:
            raise InputError(f"max_acceleration is {max_acceleration}; expected more than 0")
        policy = resolve_policy(policy)
        limits = SafetyLimits(max_command, max_acceleration, needs_remote=False)
        robot = load_robot_file(
            RobotFileOptions.from_values(robot_config=robot_config).robot_config
        )
        config = make_loop_config(
            policy.info, ScenarioMode.NONE, safety_limits=limits, calibration=robot
        )
        self._initialize(policy, config)
        warm_up_api_controller()

    @classmethod
    def from_loop_config(cls, policy: Policy, loop_config: LoopConfig) -> Self:
        """Create a controller with the scenario and the safety limits of `loop_config`."""
        controller = cls.__new__(cls)
        controller._initialize(policy, loop_config)
        return controller

    def _initialize(self, policy: Policy, loop_config: LoopConfig) -> None:
        self.policy, self.control_loop = policy.clone(), ControlLoop(loop_config)
        self.control_loop.set_standalone()
        self._supervisor = self.control_loop.controller.supervisor
        self._has_warned_about_pose = False
        self._motors = self.control_loop.sent_command
        self._frame, self._state_bytes = StateFrame.zeros(), np.zeros(STATE_BYTES, np.uint8)
        self._frame_views = {
            name: getattr(self._frame, field)
            for name, field in (_REQUIRED_FIELDS | _OPTIONAL_FIELDS).items()
        }

    @property
    def state(self) -> str:
        """The supervisor's state, such as "passive", "standing", "walking" or "damping"."""
        return str(State(get_reported_state(self._supervisor)))

    @property
    def fault(self) -> str | None:
        """The fault that last stopped the robot, such as "tipped", until a request clears it."""
        return str(FaultCode(code)) if (code := self._supervisor.fault) else None

    @property
    def last_rejection(self) -> str | None:
        """The reason why the supervisor last rejected a request during a `step`, or None."""
        rejection = self._supervisor.last_rejection
        if not rejection.sequence_number:
            return None
        return describe_rejection(
            Request(rejection.request), State(rejection.state), FaultCode(rejection.fault_code)
        )

    def request(self, name: str) -> None:
        """Request a transition, as the ROS service `gsc/NAME` does. The next `step` applies it.

        Args:
            name: "stand", "walk", "lie_down", "damp", "reset" or "recover".

        Raises:
            InputError: `name` is not a request.
            RequestRejectedError: The supervisor does not allow the request now.
        """
        if not isinstance(name, str) or name not in _REQUESTS:
            raise InputError(f"invalid request {name!r}; expected one of {', '.join(_REQUESTS)}")
        request, state = _REQUESTS[name], State(get_reported_state(self._supervisor))
        if self.control_loop.inputs.request == Request.DAMP != request:
            raise RequestRejectedError(f"cannot {name}: a damp request is pending")
        conditions = int(self._supervisor.active_conditions)
        if code := get_rejection_code(request.value, state.value, conditions):
            raise RequestRejectedError(describe_rejection(request, state, FaultCode(code)))
        self.control_loop.send_request(request)

    def set_command(self, vx: float, vy: float = 0.0, yaw_rate: float = 0.0) -> None:
        """Set the velocity command. As on `cmd_vel`, the robot stops if it is 0.5 s old.

        Args:
            vx: The forward velocity in m/s.
            vy: The leftward velocity in m/s.
            yaw_rate: The counterclockwise turn rate in rad/s.
        """
        velocity = to_finite_vector("command (vx, vy, yaw_rate)", (vx, vy, yaw_rate))
        self.control_loop.set_command(velocity, self.control_loop.simulated_ticks * TICK_S)

    def set_body_pose(self, height: float = 0.0, roll: float = 0.0, pitch: float = 0.0) -> None:
        """Set the body's pose. As on `gsc/body_pose`, it returns to neutral if it is 0.5 s old.

        It applies while walking is enabled, and only with an adaptive policy.

        Args:
            height: The hips' height in m, limited to 0.2 to 0.33; 0 selects the policy's own.
            roll: In rad, positive with the left side up. It applies while the feet are at rest.
            pitch: In rad, positive with the head down. It applies while the feet are at rest.
        """
        pose = to_finite_vector("body pose (height, roll, pitch)", (height, roll, pitch))
        if not (self.policy.info.is_adaptive or self._has_warned_about_pose):
            self._has_warned_about_pose = True
            logger.warning(BODY_POSE_IGNORED)
        self.control_loop.set_body_pose(pose, self.control_loop.simulated_ticks * TICK_S)

    def step(self, state: RobotState) -> JointCommand:
        """Advance by 2 ms: two controller ticks and, at every fifth call, the policy.

        A reading that is not finite or is far out of range raises no exception. As on a robot,
        it is the fault "state_nan", which damps the motors.

        Args:
            state: The sensor readings at the start of the interval.

        Returns:
            The command to apply until the next call. Its arrays are copies.

        Raises:
            InputError: A field of `state` has the wrong shape or type. Nothing has advanced.
        """
        self._encode_state(state)
        self.control_loop.process_frame(self._state_bytes, self._handle_events)
        motors = self._motors
        arrays = (motors.q, motors.dq, motors.kp, motors.kd, motors.torque_nm)
        position, velocity, stiffness, damping, torque = np.array(arrays)
        return JointCommand(position, velocity, stiffness, damping, torque, bool(motors.enabled))

    def state_dict(self) -> dict[str, Any]:
        """Return a copy of the complete state, for `load_state_dict` in the same release."""
        return {"loop": self.control_loop.state_dict(), "policy": self.policy.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore a `state_dict` of a controller that has the same policy."""
        check_state_keys(state, {"loop", "policy"})
        self.policy.load_state_dict(state["policy"])
        self.control_loop.load_state_dict(state["loop"])

    def update_action(self, source: ActionSource = ActionSource.POLICY_NODE) -> Floats32:
        """Run the policy on the latest observation, and return a view of the loop's new action."""
        observation, action = self.control_loop.observation, self.control_loop.inputs.action
        values = self.policy.infer_action(observation.walk, observation.values)
        action_values = action.values[: len(values)]
        action_values[:], action.step, action.source = values, observation.step, source.value
        return action_values

    def _handle_events(self, events: int) -> None:
        if events & OBSERVATION:
            self.update_action()

    def _encode_state(self, state: RobotState) -> None:
        """Serialise `state` as a robot would, so that it takes the deployed path from there on."""
        if not isinstance(state, RobotState):
            raise InputError(f"state has the type {type(state).__name__}; expected a RobotState")
        for name, view in self._frame_views.items():
            shapes = (view.shape,) if name in _REQUIRED_FIELDS else (view.shape, ())
            view[:] = to_float_array(name, getattr(state, name), *shapes)
        charge_percent = float(to_float_array("battery_percent", state.battery_percent, ()))
        self._frame.battery.charge_percent = max(charge_percent, 0.0)  # unsigned on the wire
        self._frame.tick_ms = self.control_loop.simulated_ticks
        encode_state(self._frame, self._state_bytes)


def check_state_keys(state: object, expected_keys: set[str]) -> None:
    """Raise InputError unless `state` is a dictionary with exactly `expected_keys`."""
    if not isinstance(state, dict) or state.keys() != expected_keys:
        raise InputError(
            f"state is not a result of state_dict; expected the keys {sorted(expected_keys)}"
        )
