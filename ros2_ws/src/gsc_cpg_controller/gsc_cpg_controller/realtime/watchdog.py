"""The loop's parent process, which sends damping commands only if the loop exits or freezes.

It cannot protect against a disconnected cable or a failure of the computer.
"""

import multiprocessing
import os
import select
import sys
from contextlib import closing, redirect_stdout
from multiprocessing.process import BaseProcess
from pathlib import Path

from gsc_core.jit.progress import PROGRESS
from gsc_core.jit.records import Bytes
from gsc_core.runtime.heartbeat import HEARTBEAT_TIMEOUT_S, encode_damping_command, supervise_loop
from gsc_core.runtime.inputs import ALL_ARM_REQUESTS
from gsc_core.runtime.warm_up import warm_up_realtime_process
from gsc_core.supervisor.fault_codes import FaultCode
from gsc_core.system.process import log_fatal_signal, run_and_exit
from gsc_core.system.realtime import WATCHDOG_PRIORITY, Rate, request_realtime_priority
from gsc_core.system.signals import ShutdownSignal, set_parent_death_signal
from gsc_core.system.timeouts import LOCKSTEP_DAMPING_TIMEOUT_S
from gsc_core.system.timing import STATE_S
from gsc_core.unitree.codec import STATE_BYTES, mark_as_response
from gsc_core.unitree.link import RobotLink
from gsc_cpg_controller.realtime import lockstep
from gsc_cpg_controller.realtime.handover_thread import HandoverThread
from gsc_cpg_controller.realtime.loop import RealTimeLoop
from gsc_cpg_controller.shared_channels import SharedChannels


class Watchdog:
    def __init__(self, channels: SharedChannels) -> None:
        self._channels, self._setup, self._flags = channels, channels.setup, channels.flags
        warm_up_realtime_process()
        PROGRESS.finish_warm_up()
        self._damping_command = encode_damping_command()
        self._flags.sport_mode_active = self._setup.has_sport_mode
        self._flags.cleared_arm_request = 0 if self._setup.has_sport_mode else ALL_ARM_REQUESTS

    def run(self) -> int:
        """Run the loop process until it exits, and return the exit status."""
        setup = self._setup
        # Fork to share the kernels, and before opening the link, whose threads would not survive.
        fork_context = multiprocessing.get_context("fork")
        loop = fork_context.Process(
            target=_run_loop, args=(self._channels, os.getpid()), daemon=True
        )
        loop.start()
        shutdown = ShutdownSignal()
        if not setup.lockstep:
            request_realtime_priority(WATCHDOG_PRIORITY)
        with closing(RobotLink(str(setup.interface), int(setup.domain))) as link:
            handover_thread = HandoverThread(self._channels, link) if setup.has_sport_mode else None
            if handover_thread:
                handover_thread.start()
            supervised = _LoopProcess(self._channels, loop, link, shutdown, handover_thread)
            timeout_s = lockstep.HEARTBEAT_TIMEOUT_S if setup.lockstep else HEARTBEAT_TIMEOUT_S
            supervise_loop(supervised, self._damping_command, timeout_s)
            if handover_thread:
                handover_thread.shutdown(bool(self._flags.may_return_control))
        if self._flags.watchdog_fault == FaultCode.CONTROLLER_KILLED:
            log_fatal_signal("the control loop", loop.exitcode or 0)
        return max(loop.exitcode or 1, 1) if self._flags.watchdog_fault else 0


class _LoopProcess:
    """The `SupervisedLoop` of the loop's process and the robot link."""

    def __init__(
        self,
        channels: SharedChannels,
        process: BaseProcess,
        link: RobotLink,
        shutdown: ShutdownSignal,
        handover_thread: HandoverThread | None,
    ) -> None:
        self._channels, self._process, self._link = channels, process, link
        self._shutdown, self._handover_thread = shutdown, handover_thread
        self._heartbeat = channels.flags.heartbeat.data
        self._watchdog_heartbeat = channels.flags.watchdog_heartbeat.data

    def get_heartbeat(self) -> int:
        return self._heartbeat[0]

    def wait_for_exit(self, timeout_s: float) -> int | None:
        # The watchdog can damp the robot only once the link is matched.
        if self._watchdog_heartbeat[0] or self._link.is_connected():
            self._watchdog_heartbeat[0] += 1
        if self._shutdown.requested or (self._handover_thread and self._handover_thread.error):
            self._process.terminate()  # SIGTERM starts the lie-down sequence
        if not select.select([self._process.sentinel], [], [], timeout_s)[0]:
            return None
        self._process.join()
        return self._process.exitcode

    def kill(self, fault: FaultCode) -> None:
        self._process.kill()
        self._channels.flags.watchdog_fault = fault
        self._channels.node_event.notify()
        self._rate = Rate(STATE_S)

    def send_command(self, command_bytes: Bytes) -> bool:
        if not self._channels.setup.lockstep:
            self._link.write(command_bytes)
            self._rate.wait()
            return True
        frame = self._link.wait(LOCKSTEP_DAMPING_TIMEOUT_S)
        if frame is None or len(frame) != STATE_BYTES:
            return False
        mark_as_response(command_bytes, frame)
        self._link.write(command_bytes)
        return True


def _run_loop(channels: SharedChannels, watchdog_pid: int) -> None:
    def run_until_exit() -> int:
        loop_type = lockstep.LockstepLoop if channels.setup.lockstep else RealTimeLoop
        with closing(loop_type(channels)) as loop:
            loop.run()
        return 0

    set_parent_death_signal(watchdog_pid)
    run_and_exit(run_until_exit)


if __name__ == "__main__":
    # The SDK prints to stdout, and a closed terminal must not interrupt the handover.
    with Path(os.devnull).open("w") as null_stream, redirect_stdout(null_stream):
        run_and_exit(Watchdog(SharedChannels(*map(int, sys.argv[1:]))).run)
