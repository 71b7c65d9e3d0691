"""Summarise one simulated run by comparing the controller's status with ground truth."""

import math
from typing import Any

import numpy as np

from gsc_core.messages.status_fields import StatusFields
from gsc_core.metrics.histogram import Histogram
from gsc_core.robot.state import CONTACT_THRESHOLD_N
from gsc_core.runtime.fall_counter import FallCounter
from gsc_core.supervisor.fault_codes import FaultCode
from gsc_core.supervisor.states import State
from gsc_core.system.timing import ACTION_S, TICK_S
from gsc_sim.engines.base import GroundTruth
from gsc_sim.metrics import MetricSums, add_sample, has_fallen, has_toppled, summarize_metrics


class RunMetrics:
    def __init__(self, measure_timing: bool = True) -> None:
        """Without `measure_timing`, the histograms of `get_timing` stay empty."""
        self._measure_timing = measure_timing
        self._sums_array = MetricSums.array(1)
        self._sums = self._sums_array[0]
        self._states: list[State] = []
        self._fault = FaultCode.NONE
        self._fall_counter = FallCounter()
        self._sample_count, self._velocity_error_squared, self._correct_contact_count = 0, 0.0, 0
        self._previous_counters: Any = None  # time, ticks and actions of the last walking sample
        self._counter_totals = np.zeros(3)  # their increments, summed while walking
        self._periods, self._action_delays = Histogram(), Histogram()

    def add_status(self, status: StatusFields, truth: GroundTruth) -> None:
        """Accumulate `status`, given the ground truth `truth` of the same state frame."""
        state = State(status.state)
        if state not in self._states[-1:]:
            self._states.append(state)
        self._fault = max(self._fault, FaultCode.from_name(status.fault or "none"))
        fallen = has_fallen(truth)
        if self._fall_counter.update(state, fallen, toppled=fallen and has_toppled(truth)):
            self._sums.falls += 1

        counters = np.array([status.loop_time, status.ticks, status.actions])
        if status.following:
            self._add_walking_sample(status, truth)
            if self._previous_counters is not None:
                self._counter_totals += counters - self._previous_counters
        self._previous_counters = counters if status.following else None

    def get_summary(self) -> dict[str, Any]:
        sample_count = self._sample_count
        return {
            **summarize_metrics(self._sums_array),
            "velocity_estimate_rmse": math.sqrt(self._velocity_error_squared / sample_count)
            if sample_count
            else None,
            "contact_accuracy": self._correct_contact_count / (4 * sample_count)
            if sample_count
            else None,
            "states": [str(state) for state in self._states],
            "fault": str(self._fault) if self._fault else None,
        }

    def get_rates(self) -> dict[str, float | None]:
        seconds, ticks, actions = self._counter_totals.tolist()
        return {
            "controller_hz": ticks / seconds if seconds else None,
            "policy_hz": actions / seconds if seconds else None,
        }

    def get_timing(self) -> dict[str, float]:
        """Return the loop's timing statistics while walking, or {} if the robot never walked."""
        seconds, ticks, _ = self._counter_totals.tolist()
        if not seconds:
            return {}
        return {
            **self._periods.get_metrics("period"),
            "missed_ticks": max(round(seconds / TICK_S - ticks), 0),
            **self._action_delays.get_metrics("action_delay"),
        }

    def _add_walking_sample(self, status: StatusFields, truth: GroundTruth) -> None:
        add_sample(self._sums, truth, status.command, ACTION_S)
        error = status.linear_velocity - truth.body.linear_velocity_b
        in_contact = truth.body.foot_load_n > CONTACT_THRESHOLD_N
        if self._measure_timing:
            self._periods.add_durations(status.periods)
            if status.action_delay:
                self._action_delays.add_durations(np.array([status.action_delay]))
        self._sample_count += 1
        self._velocity_error_squared += float(error @ error)
        self._correct_contact_count += int((in_contact == status.contact).sum())
