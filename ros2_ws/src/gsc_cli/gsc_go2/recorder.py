"""Record a `Simulation` with the messages that the ROS nodes would have published."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from gsc_analysis.message_types import create_message, get_type_name, serialize_message
from gsc_analysis.recorder.recording import Recording
from gsc_core.config.options import Options
from gsc_core.messages import bag_format
from gsc_core.messages.bag_format import (
    ACTION,
    GROUND_TRUTH,
    OBSERVATION,
    RUN,
    SNAPSHOT,
    STATE,
    TICK,
)
from gsc_core.messages.fields import set_stamp
from gsc_core.messages.policy_messages import PolicyMessage, serialize_action, serialize_observation
from gsc_core.runtime import control_loop
from gsc_core.runtime.inputs import ActionSource
from gsc_core.runtime.status import get_supervisor_fields
from gsc_sim.go2.ground_truth import fill_ground_truth
from gsc_sim.simulation import Simulation


@contextmanager
def attach_recorder(
    simulation: Simulation, directory: Path | None, settings: Options
) -> Iterator[None]:
    """Record `simulation` within the block; without a `directory`, only faults are saved."""
    with closing(Recording(directory)) as recording:
        simulation.recorder = SimulationRecorder(simulation, recording, settings)
        try:
            yield
        finally:
            simulation.recorder = None


class SimulationRecorder:
    """An observer of a `Simulation` that stamps its messages with simulated time."""

    def __init__(self, simulation: Simulation, recording: Recording, settings: Options) -> None:
        self._loop, self._policy = simulation.control_loop, simulation.policy
        self._sample, self._recording = simulation.robot.sample, recording
        self._stamp_ns = self._loop.simulated_ticks * 10**6
        self._action_size = self._policy.interface.action_size
        self._messages = {  # reused, because creating one takes as long as serialising it
            topic: create_message(get_type_name(topic))
            for topic in (RUN, SNAPSHOT, STATE, GROUND_TRUTH)
        }
        self._supervisor_fields: dict[str, Any] = {}
        self._add_message(RUN, **bag_format.make_run_fields(settings, self._policy))

    def __call__(self, events: int) -> None:
        loop = self._loop
        if events & control_loop.TICKED:
            self._stamp_ns = loop.simulated_ticks * 10**6
            self._recording.add_message(
                TICK, bag_format.serialize_tick(loop.tick_record, self._stamp_ns)
            )
        if events & control_loop.SNAPSHOT:
            self._add_message(SNAPSHOT, **bag_format.make_snapshot_fields(loop.take_snapshot()))
            self._recording.flush()
        if events & control_loop.OBSERVATION:
            self._add_policy_step()
        if events & control_loop.STATUS:
            self._add_status()

    def _add_policy_step(self) -> None:
        observation, action = self._loop.observation, self._loop.inputs.action
        values = observation.values[: self._policy.observation_size]
        message = PolicyMessage(
            self._policy.digest, values, self._stamp_ns, observation.step, observation.walk
        )
        self._recording.add_message(OBSERVATION, serialize_observation(message))
        if action.step == observation.step and action.source == ActionSource.POLICY_NODE:
            message = message._replace(values=action.values[: self._action_size])
            self._recording.add_message(ACTION, serialize_action(message))

    def _add_status(self) -> None:
        fill_ground_truth(self._messages[GROUND_TRUTH], self._sample, start_ns=0)
        self._recording.add_message(GROUND_TRUTH, serialize_message(self._messages[GROUND_TRUTH]))
        if (fields := get_supervisor_fields(self._loop.status)) != self._supervisor_fields:
            self._supervisor_fields = fields
            self._add_message(STATE, **fields)
            self._recording.handle_state_fault(str(fields["fault"]))

    def _add_message(self, topic: str, **fields: Any) -> None:
        message = self._messages[topic]
        vars(message).update(fields)
        set_stamp(message.stamp, self._stamp_ns)
        self._recording.add_message(topic, serialize_message(message))
