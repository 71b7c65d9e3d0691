"""Simulate a Go2 behind its wire interface, which takes command bytes and returns state bytes."""

import bisect
import copy
import math
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gsc_core.jit.records import Bytes, Floats, Records
from gsc_core.jit.vector import compute_projected_gravity_b
from gsc_core.robot import constants as go2
from gsc_core.robot.frames import MotorCommand
from gsc_core.robot.pd_control import set_damping_command, set_position_command
from gsc_core.supervisor.fault_detection import is_upright
from gsc_core.supervisor.posture import LIE_DOWN_S
from gsc_core.system.errors import InputError
from gsc_core.system.timing import STATE_S, TICK_S, TICKS_PER_STATE
from gsc_core.unitree.codec import (
    COMMAND_BYTES,
    STATE_BYTES,
)
from gsc_core.unitree.remote import Sticks, decode_remote, encode_remote, get_key_mask
from gsc_sim.engines.base import EngineSettings, ResetState, place_on_ground
from gsc_sim.engines.factory import MUJOCO, EngineFactory
from gsc_sim.go2.firmware import (
    FOREIGN_COMMAND,
    FRAME_LOST,
    OUT_OF_TILE,
    WRENCH_UPDATED,
    Go2State,
    compute_torques,
    produce_frame,
    receive_command,
)
from gsc_sim.go2.harness import (
    SUSPENDED_HEIGHT_M,
)
from gsc_sim.go2.motors import AMBIENT_C
from gsc_sim.go2.sensors import MAX_YAW_DRIFT_RAD_S, sample_sensor_parameters
from gsc_sim.go2.settings import Go2Settings
from gsc_sim.go2.sport_mode import SportMode, SportMotion
from gsc_sim.rng import generate_seeds
from gsc_sim.terrain import PERIOD_M, Terrain, sample_height

CENTRED_STICKS: Sticks = (0.0, 0.0, 0.0, 0.0)

_LYING_HEIGHT_M = 0.14  # clears the head and the feet
_SETTLE_S, _SLIDE_S = 0.5, 1.5
_SLIDING_SIN_ROLL, _SLIDING_RAD_S = math.sin(math.radians(13.0)), 0.05
_START_POSITIONS_M = (0.0, 0.2, 0.4, 0.6, 0.8)  # along x, tried in turn
_REMOTE_PERIOD_MS = 50
_CHARGE_PERCENT = 80.0


# The attributes in `state_dict`. The arrays are restored in place, because views refer to them.
_STATE_ARRAYS = ("_state_array", "_delay_line", "_wrench_w", "_foreign_buffer", "state_bytes")
_STATE_ATTRIBUTES = ("time_ms", "is_frame_lost", "_scheduled_callbacks", "_applied_wrenches_w")


class VirtualGo2:
    """After each `step`, the public attributes hold the new state frame and its ground truth."""

    def __init__(
        self,
        terrain: Terrain,
        seed: int,
        settings: Go2Settings,
        engine: EngineFactory = MUJOCO,
        *,
        robot_model: Path | None = None,
        spawn_yaw_rad: float = 0.0,
        sense_link_contacts: bool = False,
    ) -> None:
        """Place the robot at the origin, turned by `spawn_yaw_rad` from facing +x.

        `robot_model` is an MJCF file or `UNITREE_MODEL`. It keeps its own joint friction.
        """
        self._terrain, self._settings, self._robot_model = terrain, settings, robot_model
        engine_settings = EngineSettings(
            num_envs=1,
            robot_model=robot_model,
            override_foot_friction=robot_model is not None,
            sense_link_contacts=sense_link_contacts,
            joints=settings.joints,
        )
        self._engine = engine.create_engine(terrain, engine_settings)
        self._arguments = (
            f"{settings}, engine {engine.name}, model {robot_model or 'default'} "
            f"and terrain {zlib.crc32(terrain.heights_m.tobytes()):08x}"
        )
        self._sense_link_contacts = sense_link_contacts
        self._state_array, state = Go2State.make_array_and_record()
        self.state = state
        self.sample, self.sport_mode = state.sample, SportMode(state.sport_mode)
        self.state_bytes: Bytes = np.zeros(STATE_BYTES, np.uint8)
        self.is_frame_lost = False  # a lost frame also has a bad CRC, for use in lockstep
        self.foreign_bytes: Bytes | None = None  # another publisher's command on rt/lowcmd
        self.time_ms = 0

        self._truth = self._engine.truth[0]
        self._truths: Any = np.asarray(self._engine.truth)  # dispatch is slower for a recarray
        self._delay_line: Any = np.asarray(MotorCommand.array(settings.delay_ms + 1))
        self._torque_nm, self._wrench_w = np.zeros((1, 1, 12)), np.zeros((1, 6))
        self._foreign_buffer: Bytes = np.zeros(COMMAND_BYTES, np.uint8)
        self._scheduled_callbacks: list[tuple[int, Callable[[VirtualGo2], None]]] = []
        self._applied_wrenches_w: dict[int, Floats] = {}  # by end time in ms
        state.sensors.rng.counter, state.faults.rng.counter = generate_seeds(seed, 2)
        sample_sensor_parameters(state.sensors)
        state.motors.delay_ticks = round(1e-3 * settings.delay_ms / TICK_S)
        rng = np.random.default_rng(seed)
        zero_errors = rng.uniform(-1.0, 1.0, 12)
        state.yaw_drift_rad_s = MAX_YAW_DRIFT_RAD_S * rng.uniform(-1.0, 1.0)
        offsets_rad = state.motors.zero_offset_rad
        offsets_rad[:] = settings.max_joint_offset_rad * zero_errors
        offsets_rad += settings.sensor_errors.joint_offset_rad
        errors = replace(settings.sensor_errors, joint_offset_rad=tuple(offsets_rad))
        state.sensor_errors = errors.pack()
        state.frame.temperature_c[:] = AMBIENT_C
        state.frame.battery.charge_percent = _CHARGE_PERCENT
        self.set_remote_input()
        self._initialize_pose(spawn_yaw_rad)
        state.motors.on_silence = settings.on_silence
        state.faults.state_loss = state.faults.command_loss = settings.packet_loss

    def receive_command(self, command_bytes: Bytes) -> None:
        """Decode `command_bytes`. If its CRC is bad, the motors keep their previous command."""
        receive_command(self._state_array, command_bytes)

    def step(self) -> None:
        """Advance the simulation to the next state frame."""
        for _ in range(TICKS_PER_STATE):
            compute_torques(self._state_array, self._delay_line, self._truths, self._torque_nm)
            self._engine.step(self._torque_nm)
        self.time_ms += TICKS_PER_STATE
        while self._scheduled_callbacks and self._scheduled_callbacks[0][0] <= self.time_ms:
            self._scheduled_callbacks.pop(0)[1](self)
        outputs = (self.state_bytes, self._foreign_buffer, self._wrench_w)
        events = produce_frame(
            self._state_array, self._truths, self._terrain.heights_m, self.time_ms, *outputs
        )
        self.is_frame_lost = bool(events & FRAME_LOST)
        self.foreign_bytes = self._foreign_buffer if events & FOREIGN_COMMAND else None
        if events & WRENCH_UPDATED:
            self._update_external_wrench()
        if events & OUT_OF_TILE and self._terrain.is_periodic:
            self._recentre_robot()

    def apply_wrench(self, force_w: Floats, torque_w: Floats, duration_s: float) -> None:
        """Add a force in N and a torque in N m at the trunk's centre of mass, for `duration_s`."""
        end_ms, wrenches_w = self.time_ms + round(1e3 * duration_s), self._applied_wrenches_w
        wrenches_w[end_ms] = wrenches_w.get(end_ms, 0.0) + np.concatenate([force_w, torque_w])
        self._update_external_wrench()
        self.schedule_callback(duration_s, VirtualGo2._update_external_wrench)

    def state_dict(self) -> dict[str, Any]:
        """Return a copy of the complete state, for a robot with the same constructor arguments."""
        return copy.deepcopy(
            {
                "arguments": self._arguments,
                "engine": self._engine.state_dict(),
                "has_foreign_command": self.foreign_bytes is not None,
                **{name: getattr(self, name) for name in (*_STATE_ARRAYS, *_STATE_ATTRIBUTES)},
            }
        )

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if state["arguments"] != self._arguments:
            raise InputError(
                f"the state is of a robot with {state['arguments']}; expected {self._arguments}"
            )
        for name in _STATE_ARRAYS:
            np.copyto(getattr(self, name), state[name])
        for name in _STATE_ATTRIBUTES:
            setattr(self, name, copy.deepcopy(state[name]))
        self.foreign_bytes = self._foreign_buffer if state["has_foreign_command"] else None
        self._engine.load_state_dict(state["engine"])
        self._update_external_wrench()

    def get_link_contacts(self) -> set[str]:
        """Return the links that touch the ground, such as "trunk", "head" or "FL_calf"."""
        from gsc_sim.engines.mujoco.engine import MujocoEngine  # a robot may have no MuJoCo

        if not (self._sense_link_contacts and isinstance(self._engine, MujocoEngine)):
            raise RuntimeError("link contacts need sense_link_contacts=True and engine mujoco")
        return self._engine.get_link_contacts(0)

    def schedule_callback(self, delay_s: float, callback: "Callable[[VirtualGo2], None]") -> None:
        """Call `callback` with this robot after `delay_s`. It is part of `state_dict`."""
        deadline_ms = self.time_ms + round(1e3 * delay_s)
        bisect.insort(
            self._scheduled_callbacks, (deadline_ms, callback), key=lambda entry: entry[0]
        )

    def set_remote_input(self, *keys: str, sticks: Sticks = CENTRED_STICKS) -> None:
        """Set the remote's pressed `keys` and its `sticks`, which persist until the next call."""
        encode_remote(get_key_mask(*keys), sticks, self.state.frame.remote)

    def switch_off_remote(self) -> None:
        self.state.frame.remote[:] = 0

    def freeze_remote(self) -> None:
        """Repeat the remote's current bytes in every frame, as a Go2 does when its remote dies."""
        faults = self.state.faults
        faults.remote_is_frozen, faults.frozen_remote = True, self.state.frame.remote

    def has_remote_message(self) -> bool:
        """Return whether this frame comes with a message on `rt/wirelesscontroller`.

        Some Go2s are reported to send it only while a key or a stick is in use.
        """
        if self.time_ms % _REMOTE_PERIOD_MS or self.is_frame_lost:
            return False
        _, keys, sticks = decode_remote(self.state.frame.remote)
        return not self.state.faults.remote_is_frozen and bool(keys or any(sticks))

    def raise_harness(self) -> None:
        self.state.harness.suspended = True

    def lower_harness(self) -> None:
        self.state.harness.suspended = False

    def reset_orientation(self, orientation: Floats) -> None:
        """Reset the robot to `orientation`, at rest and 0.1 m above its current position."""
        position_w = self._truth.position_w + np.array([0.0, 0.0, 0.1])
        self.reset_pose(position_w, orientation, self._truth.body.q)

    def reset_pose(self, position_w: Floats, orientation: Floats, q: Floats) -> None:
        """Reset the robot to the given pose, at rest."""
        reset_states = self._make_reset_states()
        reset_states[0].position_w = position_w
        reset_states[0].orientation, reset_states[0].q = orientation, q
        self._engine.reset(reset_states)

    def _update_external_wrench(self) -> None:
        self._applied_wrenches_w = {
            end_ms: wrench_w
            for end_ms, wrench_w in self._applied_wrenches_w.items()
            if end_ms > self.time_ms
        }
        self._engine.set_external_wrench(sum(self._applied_wrenches_w.values(), self._wrench_w))

    def _make_reset_states(self) -> Records[ResetState]:
        reset_states = ResetState.array(1)
        reset_states[0].needs_reset = True
        reset_states[0].friction = self._settings.friction
        reset_states[0].added_mass_kg = self._settings.payload_kg
        reset_states[0].centre_of_mass_shift_b[:] = self._settings.centre_of_mass_shift_m
        reset_states[0].joint_friction_nm[:] = self._settings.joints.friction_nm or (
            0.0 if self._robot_model else go2.JOINT_FRICTION_NM
        )
        return reset_states

    def _initialize_pose(self, yaw_rad: float) -> None:
        # On rough ground the robot can settle too tilted to arm, and an operator would move it.
        for x_m in _START_POSITIONS_M:
            self._settle_at(x_m, yaw_rad)
            if self._can_arm():
                break
        if self._settings.sport_mode:  # `_can_arm` has made it lie down
            self._settle_at(x_m, yaw_rad)
        self.receive_command(np.zeros(0, np.uint8))  # seeded runs depend on its random draw
        self.time_ms = self.state.frame.tick_ms = -TICKS_PER_STATE
        self.step()

    def _can_arm(self) -> bool:
        """Return whether the robot is upright while it lies down for a handover, and after it."""
        sport_mode, stays_upright = self.state.sport_mode, True
        if sport_mode.active:
            sport_mode.requested_motion = SportMotion.STAND_DOWN
            for _ in range(round(LIE_DOWN_S / STATE_S)):
                self.step()
                stays_upright &= is_upright(self._truth.body.orientation)
            sport_mode.active = False
            sport_mode.motion = sport_mode.requested_motion = SportMotion.STAND
            set_damping_command(self.state.motors.received_command, 0.0)
            self._run_until_settled()
        if self._is_sliding():
            self._run_until_settled(_SLIDE_S)
        return stays_upright and is_upright(self._truth.body.orientation)

    def _is_sliding(self) -> bool:
        """Return whether the body still rolls off a bump, and so may pass the arming limit."""
        body = self._truth.body
        sin_roll = compute_projected_gravity_b(body.orientation)[1]
        rate_rad_s = math.hypot(*body.angular_velocity_b)
        return abs(sin_roll) > _SLIDING_SIN_ROLL and rate_rad_s > _SLIDING_RAD_S

    def _settle_at(self, x_m: float, yaw_rad: float) -> None:
        settings, state, reset_states = self._settings, self.state, self._make_reset_states()
        heights_m, gradient = self._terrain.heights_m, self._terrain.gradient
        pose_rad = go2.STANDING_POSE_RAD if settings.sport_mode else go2.LYING_POSE_RAD
        place_on_ground(reset_states[0], heights_m, gradient, x_m, 0.0, pose_rad, yaw_rad)
        offsets_m = np.linspace(-0.4, 0.4, 17)
        max_height_m = max(
            sample_height(heights_m, x_m + x, y) - gradient * x
            for x in offsets_m
            for y in offsets_m
        )
        if settings.suspended or not settings.sport_mode:
            height_m = SUSPENDED_HEIGHT_M if settings.suspended else _LYING_HEIGHT_M
            reset_states[0].position_w[2] = max_height_m + height_m
        self._engine.reset(reset_states)
        state.sport_mode.active, state.harness.suspended = settings.sport_mode, settings.suspended

        set_position_command(state.motors.received_command, pose_rad, 20.0, 2.0, self._truth.body)
        self._run_until_settled()
        set_damping_command(state.motors.received_command, 0.0)
        self._run_until_settled()

    def _run_until_settled(self, duration_s: float = _SETTLE_S) -> None:
        for _ in range(round(duration_s / STATE_S)):
            self.step()

    def _recentre_robot(self) -> None:
        """Translate the robot toward the origin by whole periods, so the terrain is unbounded."""
        x_m, y_m = PERIOD_M * np.trunc(self._truth.position_w[:2] / PERIOD_M)
        shift_w = np.array([x_m, y_m, self._terrain.gradient * x_m])
        self._engine.translate_robots(-shift_w)
        self.state.offset_w += shift_w
        self.state.harness.anchor_w -= shift_w
