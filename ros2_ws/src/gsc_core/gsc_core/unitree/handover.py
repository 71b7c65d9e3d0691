"""Transfers control of a Go2 from its built-in controller (sport mode), and back.

Any RPC may fail, or succeed and lose its response. Each result is therefore verified from the joint
state or the motion switcher, and every wait has a deadline.
"""

import math
import time
from collections.abc import Callable
from typing import Any, Self

from gsc_core.config.option_groups import UNITREE_SIM
from gsc_core.robot.frames import StateFrame
from gsc_core.system.errors import InputError, RunError
from gsc_core.system.timeouts import MODE_SWITCH_TIMEOUT_S, RPC_TIMEOUT_S
from gsc_core.unitree import sdk
from gsc_core.unitree.codec import decode_state
from gsc_core.unitree.link import Listener
from gsc_core.unitree.mode_files import KnownModes, SavedMode

BUSY_CODE = 7002  # the motion switcher is in the middle of a switch

_MAX_ATTEMPTS = 3  # a call that is answered with BUSY_CODE does not count
_RETRY_PERIOD_S, _BUSY_RETRY_PERIOD_S = 3.0, 0.5
_POLL_PERIOD_S = 0.1
_LIE_DOWN_TIMEOUT_S = 5.0
_REST_POLL_COUNT = 3
_FOLDED_CALF_RAD = -2.3
_MAX_REST_TORQUE_NM = 0.5
_MAX_REST_SPEED_RAD_S = 0.2


class Handover:
    """Releases and restores sport mode through the SDK's RPC clients."""

    def __init__(
        self,
        clients: tuple[Any, Any],
        state_listener: Listener,
        interface: str,
        domain: int,
        sleep: Callable[[float], None] = time.sleep,
        get_time_s: Callable[[], float] = time.monotonic,
    ) -> None:
        """Use `clients`, which are the SDK's motion switcher client and sport client."""
        (self._switcher, self._sport), self._state_listener = clients, state_listener
        self._sleep, self._get_time_s = sleep, get_time_s
        self.saved_mode = SavedMode(interface, domain)
        self._known_modes = KnownModes(interface, domain)
        self.released_mode = ""  # the mode that this object released or tried to release
        self._last_code = 0  # of CheckMode
        self._frame = StateFrame.zeros()

    @classmethod
    def connect(cls, state_listener: Listener, interface: str, domain: int) -> Self:
        return cls(sdk.create_rpc_clients(RPC_TIMEOUT_S), state_listener, interface, domain)

    def get_mode(self, timeout_s: float = MODE_SWITCH_TIMEOUT_S) -> str:
        """Return the name of the active sport mode, or an empty string if it is released."""
        deadline_s = self._get_time_s() + timeout_s
        while (mode_name := self._query_mode()) is None:
            if self._get_time_s() >= deadline_s:
                raise RunError(
                    f"the robot's motion switcher does not answer within {timeout_s:g} s "
                    f"(code {self._last_code}). A Go2 needs a minute to boot; "
                    f"Unitree's simulator needs --profile {UNITREE_SIM}"
                )
            self._sleep(_POLL_PERIOD_S)
        return mode_name

    def resolve_mode(self, mode_name: str | None) -> str:
        """Return `mode_name`, or the saved mode if it is empty.

        Raise InputError unless the robot has reported that name.
        """
        # Version 1 stored only the saved mode, which the robot has also reported.
        known_names = self._known_modes.names or list(filter(None, [self.saved_mode.read()]))
        if not known_names:
            raise InputError(
                "this robot has reported no mode to this computer, and selecting a wrong one can "
                "disable its built-in controller; lay the robot on its belly and switch it off "
                "and on, which starts the built-in controller"
            )
        if not (mode_name := mode_name or self.saved_mode.read()):
            raise InputError(
                "no mode was saved, so this computer did not release this robot. The last robot "
                f"on this link reported {known_names[-1]!r}; if it is the same robot, use "
                f"--restore {known_names[-1]}, and otherwise switch it off and on"
            )
        if mode_name not in known_names:
            raise InputError(
                f"the robot has not reported mode {mode_name!r}, and selecting a wrong one can "
                f"disable its built-in controller; expected {' or '.join(known_names)}"
            )
        return mode_name

    def acquire_control(self, should_continue: Callable[[], bool], suspended: bool = False) -> bool:
        """Bring the robot to rest and release sport mode.

        Return False if `should_continue` cancels the operation before the release.
        """
        if not (mode_name := self.get_mode()):
            return True
        if not self._bring_to_rest(should_continue, suspended):
            return False

        def request_release() -> int | None:
            if not self._bring_to_rest(should_continue, suspended):
                return None
            self.saved_mode.write(mode_name)
            self.released_mode = mode_name
            return int(self._switcher.ReleaseMode()[0])

        return self._switch_mode(request_release, False, "release the robot")

    def return_control(self, mode_name: str) -> None:
        """Start sport mode `mode_name`, which may stand the robot up, and delete the saved mode."""

        def request_selection() -> int:
            return int(self._switcher.SelectMode(self.resolve_mode(mode_name))[0])

        self._switch_mode(request_selection, True, f"start in mode {mode_name!r}")
        self.saved_mode.path.unlink(missing_ok=True)
        self.released_mode = ""

    def _query_mode(self) -> str | None:
        """Call CheckMode once, and return the mode's name, or None if the call failed."""
        self._last_code, response = self._switcher.CheckMode()
        if self._last_code != 0:
            return None
        if mode_name := str(response["name"]):
            self._known_modes.add_name(mode_name)
        return mode_name

    def _switch_mode(
        self, send_request: Callable[[], int | None], active: bool, operation: str
    ) -> bool:
        """Call `send_request` until sport mode is `active`, and return False if it is cancelled.

        `send_request` returns the call's status code, or None to cancel. A cancellation still waits
        for an earlier call that may take effect. A switch may block CheckMode while it lasts.
        """
        deadline_s = self._get_time_s() + MODE_SWITCH_TIMEOUT_S
        retry_time_s, attempt_count = -math.inf, 0
        code: int | None = 0
        while (mode_name := self._query_mode()) is None or bool(mode_name) != active:
            if (now_s := self._get_time_s()) >= deadline_s:
                if code is None:
                    return False
                raise RunError(
                    f"the built-in controller did not {operation} within "
                    f"{MODE_SWITCH_TIMEOUT_S:g} s (code {code or self._last_code})"
                )
            if mode_name is not None and now_s >= retry_time_s and attempt_count < _MAX_ATTEMPTS:
                if (code := send_request()) is None and not attempt_count:
                    return False
                is_busy = code == BUSY_CODE
                attempt_count += not is_busy
                retry_time_s = now_s + (_BUSY_RETRY_PERIOD_S if is_busy else _RETRY_PERIOD_S)
            self._sleep(_POLL_PERIOD_S)
        return True

    def _bring_to_rest(self, should_continue: Callable[[], bool], suspended: bool) -> bool:
        """Lie the robot down, or only damp it if `suspended`, because its legs could kick."""
        for _ in range(_MAX_ATTEMPTS):
            if self._is_at_rest(suspended) or not should_continue():
                return should_continue()
            code = self._sport.Damp() if suspended else self._sport.StandDown()
            if self._wait_until(
                _LIE_DOWN_TIMEOUT_S, lambda: not should_continue() or self._is_at_rest(suspended)
            ):
                return should_continue()
        operation = "damp the robot" if suspended else "lie the robot down"
        raise RunError(
            f"the built-in controller did not {operation} (code {code}), so it was not released; "
            "do that with the remote, and start again"
        )

    def _is_at_rest(self, suspended: bool) -> bool:
        """Return whether new state frames show the robot stationary and folded, or unpowered."""
        frame = self._frame
        for _ in range(_REST_POLL_COUNT):
            previous_tick_ms = frame.tick_ms
            self._sleep(_POLL_PERIOD_S)
            data = self._state_listener.take()
            if data is None or not decode_state(data, frame) or frame.tick_ms == previous_tick_ms:
                return False
            relaxed = (
                abs(frame.torque_nm) < _MAX_REST_TORQUE_NM
                if suspended
                else frame.q[2::3] < _FOLDED_CALF_RAD
            )
            if not (all(relaxed) and all(abs(frame.dq) < _MAX_REST_SPEED_RAD_S)):
                return False
        return True

    def _wait_until(self, timeout_s: float, condition: Callable[[], bool]) -> bool:
        deadline_s = self._get_time_s() + timeout_s
        while self._get_time_s() < deadline_s:
            if condition():
                return True
            self._sleep(2 * _POLL_PERIOD_S)
        return False
