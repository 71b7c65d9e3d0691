"""Provides one ROS service for each operator request."""

import functools
import threading
from collections.abc import Callable

from rclpy.node import Node
from std_srvs.srv import Trigger

from gsc_core.runtime.operator_input import ModeRequest
from gsc_core.runtime.status import StatusSample
from gsc_core.supervisor.fault_codes import FaultCode
from gsc_core.supervisor.states import Request, State, describe_rejection, get_rejection_code
from gsc_cpg_controller.shared_channels import SharedChannels


class RequestServices:
    def __init__(self, node: Node, channels: SharedChannels, on_enable: Callable[[], None]) -> None:
        self.latest_sample: StatusSample | None = None
        self._channels = channels
        self._mode_request = ModeRequest.zeros()
        self._on_enable = on_enable
        self._write_lock = threading.Lock()
        for request in Request:
            if request != Request.NONE:
                callback = functools.partial(self._handle_request, request)
                node.create_service(Trigger, f"gsc/{request!s}", callback)

    def send_request(self, request: Request) -> None:
        with self._write_lock:
            self._mode_request.request = request
            self._channels.mode_requests.put(self._mode_request)

    def _handle_request(
        self, request: Request, _: Trigger.Request, response: Trigger.Response
    ) -> Trigger.Response:
        response.message = self._get_rejection_reason(request)
        response.success = not response.message
        if response.success or (request == Request.DAMP and self.latest_sample is not None):
            self.send_request(request)
        if response.success and request == Request.WALK:
            self._on_enable()
        return response

    def _get_rejection_reason(self, request: Request) -> str:
        """Return why the supervisor would reject `request`, or an empty string.

        The supervisor decides from the same table. This check only makes the response immediate.
        """
        if self.latest_sample is None:
            return "no state has been received from the robot yet"
        state = int(self.latest_sample.supervisor.state)
        active_conditions = int(self.latest_sample.supervisor.active_conditions)
        fault_code = FaultCode(get_rejection_code(request.value, state, active_conditions))
        return describe_rejection(request, State(state), fault_code) if fault_code else ""
