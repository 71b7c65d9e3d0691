"""Implement `Engine` on MuJoCo Warp, in float32, on a GPU if one is available."""

import functools
import logging
from collections.abc import Sequence
from typing import Any

import mujoco
import mujoco_warp as mjw
import warp as wp

from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import Flags, Floats, Indices, Records, set_fields, to_field_dict
from gsc_sim.engines.base import EngineSettings, GroundTruth, ResetState, compute_step_ticks
from gsc_sim.engines.devices import Device, HostDevice
from gsc_sim.engines.mujoco.arrays import (
    PER_ENV_FIELDS,
    NominalParameters,
    apply_reset_parameters,
    apply_reset_poses,
    read_nominal_parameters,
    read_truth,
    read_truth_after_reset,
)
from gsc_sim.engines.mujoco.model import build_model
from gsc_sim.engines.warp.contacts import make_sphere_contact_filter
from gsc_sim.engines.warp.graph import make_graph
from gsc_sim.engines.warp.mixture import MIXTURE_FIELDS, assign_terrains, make_placeholder_terrain
from gsc_sim.terrain import Terrain

logger = logging.getLogger(__name__)

wp.config.log_level = wp.LOG_WARNING

_DERIVED_FIELDS = ("body_subtreemass", "body_invweight0", "dof_invweight0")
_STATE_FIELDS = ("qpos", "qvel", "qacc_warmstart", "xfrc_applied")
_MAX_CONTACTS, _MAX_CONSTRAINTS = 48, 192  # per robot; stairs need less than a third
# Either overflow invalidates a robot's physics, and counts as a fall.
_FATAL_OVERFLOWS = int(mjw.OverflowType.NEFC | mjw.OverflowType.BADQACC)
_IGNORED_OVERFLOWS = mjw.OverflowType.ITERATIONS | mjw.OverflowType.LS_ITERATIONS


@functools.cache
def select_device() -> Device:
    if not wp.is_cuda_available():
        logger.warning("Warp finds no GPU; on a CPU it is slower than the mujoco engine")
        return HostDevice()
    from gsc_sim.engines.cuda_device import CudaDevice

    return CudaDevice()


class WarpEngine:
    """Simulates robot i on `terrains[terrain_ids[i]]`, with all robots in one model."""

    def __init__(
        self,
        terrains: Sequence[Terrain],
        terrain_ids: Indices,
        settings: EngineSettings,
        device: Device,
    ) -> None:
        num_envs, self._step_s, self._device = settings.num_envs, settings.step_s, device
        is_mixture = len(terrains) > 1
        ground = make_placeholder_terrain(terrains) if is_mixture else terrains[0]
        self.model = build_model(ground, settings)
        self.model.opt.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_MIDPHASE)  # unsupported
        self.model.qpos0[2] = max(terrain.heights_m.max() for terrain in terrains) + 1.0
        self.truth = device.to_device(GroundTruth.array(num_envs))
        self._nominal = device.to_device(read_nominal_parameters(self.model, settings))
        self._run_kernel = device.make_runner(num_envs, 1)
        with wp.ScopedDevice(device.name):
            fields = PER_ENV_FIELDS + _DERIVED_FIELDS + (MIXTURE_FIELDS if is_mixture else ())
            model = mjw.put_model(self.model, dict.fromkeys(fields, num_envs))
            model.opt.warn_overflow = int(mjw.OverflowType.ALL & ~_IGNORED_OVERFLOWS)
            if height_fields := [terrain for terrain in terrains if terrain.is_height_field]:
                model.callback.contactfilter = make_sphere_contact_filter(height_fields)
            data = mjw.make_data(
                self.model, num_envs, nconmax=_MAX_CONTACTS, njmax=_MAX_CONSTRAINTS
            )
            if is_mixture:
                assign_terrains(model, data, terrains, terrain_ids)
            reset_mask = wp.zeros(num_envs, dtype=wp.bool)
            self._has_reset = wp.zeros(1, dtype=int)
        self.data = data
        self._update_constants = make_graph(
            lambda: mjw.set_const(model, data, restore=False), device.name
        )
        self._reset_data = make_graph(lambda: mjw.reset_data(model, data, reset_mask), device.name)
        self._forward = make_graph(lambda: mjw.forward(model, data), device.name)
        self._step = make_graph(lambda: mjw.step(model, data), device.name)
        self._per_env_fields = {
            name: device.share_array(getattr(model, name)) for name in PER_ENV_FIELDS
        }
        self._state = {name: device.share_array(getattr(data, name)) for name in _STATE_FIELDS}
        self._reset_mask, self._shared_has_reset, self._ctrl, self._overflow = map(
            device.share_array, (reset_mask, self._has_reset, data.ctrl, data.overflow)
        )
        outputs = (data.qpos, data.qvel, data.actuator_force, data.sensordata)
        self._outputs = tuple(map(device.share_array, outputs))

    def reset(self, reset_states: Records[ResetState]) -> None:
        """Reset the flagged robots. In a graph, the GPU tests whether there are any."""
        self._has_reset.zero_()
        self._run_kernel(_write_reset_mask, reset_states, self._reset_mask, self._shared_has_reset)
        wp.capture_if(self._has_reset, lambda: self._reset_flagged_robots(reset_states))

    def _reset_flagged_robots(self, reset_states: Records[ResetState]) -> None:
        self._run_kernel(
            apply_reset_parameters, reset_states, self._nominal, *self._per_env_fields.values()
        )
        self._update_constants()
        self._reset_data()
        self._run_kernel(
            apply_reset_poses, reset_states, self._nominal, self._state["qpos"], self._ctrl
        )
        self._forward()
        self._run_kernel(read_truth_after_reset, reset_states, self.truth, *self._outputs)

    def step(self, drive_nm: Floats) -> None:
        for tick in compute_step_ticks(drive_nm.shape[1], self._step_s).tolist():
            self._run_kernel(_write_controls, drive_nm, tick, self._ctrl)
            self._step()
        self._run_kernel(_read_batch_state, self.truth, *self._outputs, self._overflow)

    def set_external_wrench(self, wrench_w: Floats) -> None:
        self._run_kernel(_write_wrenches, wrench_w, self._nominal, self._state["xfrc_applied"])

    def translate_robots(self, offset_w: Floats) -> None:
        self._run_kernel(
            _translate_positions, self._device.to_device(offset_w), self._state["qpos"], self.truth
        )

    def state_dict(self) -> dict[str, Any]:
        to_host = self._device.to_host
        arrays = {
            name: to_host(array) for name, array in (self._per_env_fields | self._state).items()
        }
        return arrays | {"truth": to_field_dict(to_host(self.truth))}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, array in (self._per_env_fields | self._state).items():
            self._device.write_array(array, state[name])
        self._update_constants()
        truth = self._device.to_host(self.truth)
        set_fields(truth, state["truth"])
        self._device.write_array(self.truth, truth)


@kernel
def _write_reset_mask(
    env_ids: Indices, reset_states: Records[ResetState], reset_mask: Flags, has_reset: Indices
) -> None:
    for i in env_ids:
        reset_mask[i] = reset_states[i].needs_reset
        if reset_mask[i]:
            has_reset[0] = 1


@kernel
def _write_controls(env_ids: Indices, drive_nm: Floats, tick: int, ctrl: Floats) -> None:
    for i in env_ids:
        for joint in range(12):
            ctrl[i, joint] = drive_nm[i, tick, joint]


@kernel
def _write_wrenches(
    env_ids: Indices, wrench_w: Floats, nominals: Records[NominalParameters], xfrc_applied: Floats
) -> None:
    for i in env_ids:
        for k in range(6):
            xfrc_applied[i, nominals[0].base_id, k] = wrench_w[i, k]


@kernel
def _translate_positions(
    env_ids: Indices, offset_w: Floats, qpos: Floats, truths: Records[GroundTruth]
) -> None:
    for i in env_ids:
        for axis in range(3):
            qpos[i, axis] += offset_w[axis]
            truths[i].position_w[axis] = qpos[i, axis]


@kernel
def _read_batch_state(
    env_ids: Indices,
    truths: Records[GroundTruth],
    qpos: Floats,
    qvel: Floats,
    torque: Floats,
    sensors: Floats,
    overflow: Indices,
) -> None:
    for i in env_ids:
        read_truth(truths[i], qpos[i], qvel[i], torque[i], sensors[i])
        if overflow[i] & _FATAL_OVERFLOWS:
            truths[i].base_contact = True
