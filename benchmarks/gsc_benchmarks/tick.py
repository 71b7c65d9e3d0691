"""Compare the loop's whole tick with the stock SDK's read, CRC and write, on a virtual Go2."""

import time
from contextlib import closing

import numpy as np

from gsc_benchmarks import Comparison
from gsc_benchmarks.sim_process import ROBOT_READY, run_in_new_process, start_simulation
from gsc_core.policy.inference import load_policy
from gsc_core.runtime.control_loop import FINISHED
from gsc_core.runtime.inputs import ALL_ARM_REQUESTS, Action
from gsc_core.runtime.loop_config import make_loop_config
from gsc_core.runtime.scenario import ScenarioMode
from gsc_core.runtime.warm_up import warm_up_realtime_process
from gsc_core.system.errors import RunError
from gsc_core.system.realtime import LOOP_PRIORITY, Rate, request_realtime_priority
from gsc_core.system.timing import TICK_S, TICKS_PER_STATE
from gsc_core.unitree import sdk
from gsc_core.unitree.link import StateListener
from gsc_core.unitree.network import LOOPBACK
from gsc_cpg_controller.realtime.loop import RealTimeLoop
from gsc_cpg_controller.shared_channels import SharedChannels

_MODE_SWITCH_S = 1.0


def run_benchmark(seconds: float = 8.0) -> dict[str, Comparison]:
    """Run both sides at 1 kHz in one thread, at the loop's priority and with its DDS profile."""
    with start_simulation(ROBOT_READY, "--robot-only") as robot:
        measured_us, stock_us = run_in_new_process(_time_both, robot.domain, seconds)
    unit = "us a tick with a new frame, mean"
    return {"tick": Comparison(measured_us, stock_us, unit, "the stock SDK's read, CRC and write")}


def _time_both(domain: int, seconds: float) -> tuple[float, float]:
    warm_up_realtime_process()
    request_realtime_priority(LOOP_PRIORITY)  # first, so that Cyclone's threads inherit it
    with closing(StateListener(LOOPBACK, domain)) as states:
        motion_switcher, _ = sdk.create_rpc_clients(_MODE_SWITCH_S)
        motion_switcher.ReleaseMode()  # the robot is virtual, so it may drop
        time.sleep(2 * _MODE_SWITCH_S)
        with sdk.join_domain(LOOPBACK, domain):
            states.close()
            return _time_control_loop(domain, seconds), _time_stock_sdk(seconds)


def _time_control_loop(domain: int, seconds: float) -> float:
    """Return the mean tick time, in us, while walking. Inference runs outside the timed part."""
    policy, channels, action = load_policy("default"), SharedChannels(), Action.zeros()
    setup, flags = channels.setup, channels.flags
    setup.loop_config = make_loop_config(policy.info, ScenarioMode.WALK, (1.0, 0.0, 0.0), seconds)
    setup.interface, setup.domain = LOOPBACK, domain
    flags.policy_ready, flags.cleared_arm_request = True, ALL_ARM_REQUESTS
    costs_ns, events, previous_tick_ms = [], 0, 0
    with closing(RealTimeLoop(channels)) as loop:
        rate, frame, status = (
            Rate(TICK_S),
            loop.control_loop.inputs.frame,
            loop.control_loop.status,
        )
        while not events & FINISHED:
            now_s = rate.wait()
            start_ns = time.perf_counter_ns()
            events = loop.tick(now_s)
            cost_ns = time.perf_counter_ns() - start_ns
            if frame.tick_ms != previous_tick_ms and status.following:
                costs_ns.append(cost_ns)
            previous_tick_ms = frame.tick_ms
            flags.watchdog_heartbeat[0] += 1
            if (observation := channels.observations.take_newest()) is not None:
                values = policy.infer_action(observation.walk, observation.values)
                action.values[: len(values)] = values
                action.step = observation.step
                channels.actions.put(action)
    if status.supervisor.has_faulted:
        raise RunError("the robot did not finish its walk")
    return 1e-3 * float(np.mean(costs_ns))


def _time_stock_sdk(seconds: float) -> float:
    """Return the SDK's mean I/O time, in us, without filling a command or checking a CRC."""
    from unitree_sdk2py.core.channel import ChannelPublisher, ChannelSubscriber
    from unitree_sdk2py.idl.default import unitree_go_msg_dds__LowCmd_
    from unitree_sdk2py.idl.unitree_go.msg.dds_ import LowCmd_, LowState_
    from unitree_sdk2py.utils.crc import CRC

    subscriber = ChannelSubscriber("rt/lowstate", LowState_)
    publisher, crc = ChannelPublisher("rt/lowcmd", LowCmd_), CRC()
    subscriber.Init()
    publisher.Init()
    command, costs_ns, rate = unitree_go_msg_dds__LowCmd_(), [], Rate(TICK_S)
    for tick in range(round(seconds / TICK_S)):
        rate.wait()
        should_read = tick % (TICKS_PER_STATE + 1) == 0  # late enough that a frame is waiting
        start_ns = time.perf_counter_ns()
        if should_read:
            subscriber.Read()
        command.crc = crc.Crc(command)
        publisher.Write(command)
        if should_read:
            costs_ns.append(time.perf_counter_ns() - start_ns)
    return 1e-3 * float(np.mean(costs_ns))
