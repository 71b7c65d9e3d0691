"""Find the state changes, faults, falls, restarts and message losses in a trace."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gsc_analysis.gait.trace import Trace, detect_changes
from gsc_core.config.schema import Choice
from gsc_core.jit.records import Indices
from gsc_core.runtime.fall_counter import FallCounter, is_toppled
from gsc_core.supervisor.explanation import describe_hottest_motor
from gsc_core.supervisor.fault_codes import EXPLANATIONS, FaultCode
from gsc_core.supervisor.states import State

_FAULT_TOLERANCE_S = 1.0


@dataclass(frozen=True, order=True)
class Event:
    time_s: float
    kind: str  # state, fault, fall, restart or lost
    name: str = ""
    detail: str = ""

    @property
    def is_alarm(self) -> bool:
        return self.kind in ("fault", "fall")


def find_events(trace: Trace, state_messages: Sequence[dict[str, Any]]) -> list[Event]:
    """Return the events of `trace` and the `state_messages` from gsc/state, sorted by time."""
    time_s, signals = trace.time_s, trace.signals
    events = [Event(time_s[row], "restart") for row in _find_changed_rows(trace.run)[1:]]
    events += [
        Event(time_s[row], "lost", detail=f"{trace.lost[row]} before this time")
        for row in np.flatnonzero(trace.lost)
    ]
    if "state" in signals:
        rows = _find_changed_rows(signals["state"])
        events += [
            Event(time_s[row], "state", get_member_name(State, signals["state"][row]))
            for row in rows
        ]
        events += _find_falls(trace, rows)
    tick_faults = list(_find_tick_faults(trace))
    return sorted(
        [*events, *tick_faults, *_find_state_message_faults(trace, state_messages, tick_faults)]
    )


def _find_changed_rows(values: Any) -> Indices:
    return np.flatnonzero(detect_changes(values))


def get_member_name(enum_type: type[Choice], value: int) -> str:
    return str(enum_type(value)) if value in list(enum_type) else f"number {value}"


def _find_tick_faults(trace: Trace) -> Iterator[Event]:
    faults = trace.signals.get("fault", [0])
    for row in _find_changed_rows(np.asarray(faults)):
        if value := faults[row]:
            explanation = EXPLANATIONS.get(value, "") if row else "it came before the bag began"
            if row and "temperature_c" in trace.joints:
                bin_index = trace.joints["row"].searchsorted(row, "right") - 1
                temperature_c = trace.joints["temperature_c"][:, bin_index]
                explanation += describe_hottest_motor(value, temperature_c)
            yield Event(trace.time_s[row], "fault", get_member_name(FaultCode, value), explanation)


def _find_state_message_faults(
    trace: Trace, state_messages: Sequence[dict[str, Any]], tick_faults: Sequence[Event]
) -> Iterator[Event]:
    """Yield the faults that only `state_messages` report, such as a killed control loop."""
    if not state_messages or "stamp_s" not in trace.signals:
        return
    tick_fault_keys = {
        (event.name, round(event.time_s / _FAULT_TOLERANCE_S)) for event in tick_faults
    }
    order = np.argsort(trace.signals["stamp_s"], kind="stable")
    stamps_s, previous_fault = trace.signals["stamp_s"][order], ""
    for message in state_messages:
        fault, stamp_s = str(message["fault"]), message["stamp_s"]
        if fault and fault != previous_fault:
            previous_index = max(np.searchsorted(stamps_s, stamp_s, "right") - 1, 0)
            time_s = trace.time_s[order[previous_index]] + np.clip(
                stamp_s - stamps_s[previous_index], 0, _FAULT_TOLERANCE_S
            )
            time_bin = round(time_s / _FAULT_TOLERANCE_S)
            if tick_fault_keys.isdisjoint((fault, time_bin + offset) for offset in (-1, 0, 1)):
                yield Event(time_s, "fault", fault, str(message["explanation"]))
        previous_fault = fault


def _find_falls(trace: Trace, state_rows: Indices) -> Iterator[Event]:
    if not trace.truth:
        return
    states, counter = trace.signals["state"], FallCounter()
    fallen = np.zeros(len(states), bool)
    fallen[trace.truth_rows] = trace.truth["fallen"]
    orientations = np.ascontiguousarray(trace.truth["orientation"].T)
    for row in np.union1d(state_rows, np.flatnonzero(fallen)):
        toppled = fallen[row] and is_toppled(orientations[trace.truth_rows.searchsorted(row)])
        if counter.update(int(states[row]), fallen[row], toppled):
            yield Event(trace.time_s[row], "fall")
    if trace.late_fall_time_s is not None and counter.update(states[-1], True, toppled=False):
        yield Event(trace.late_fall_time_s, "fall")
