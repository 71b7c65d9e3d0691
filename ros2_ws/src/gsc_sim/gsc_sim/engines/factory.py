"""Create the engine that `--engine` selects, importing only that engine's libraries."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from gsc_core.config.option_groups import EngineOptions
from gsc_core.jit.records import Indices
from gsc_sim.engines.base import Engine, EngineSettings
from gsc_sim.engines.devices import Device, HostDevice
from gsc_sim.engines.isaac.interpreter import find_python
from gsc_sim.engines.support import check_engine_support
from gsc_sim.terrain import Terrain


@dataclass(frozen=True)
class EngineFactory:
    name: str = EngineOptions.engine
    isaac_python: str | None = None  # the interpreter that has Isaac Gym

    @classmethod
    def from_options(cls, options: EngineOptions) -> Self:
        return cls(options.engine, options.isaac_python)

    @property
    def on_host(self) -> bool:
        """This is true if the arrays are always in host memory, where threads can split work."""
        return self.name != "warp"

    def is_mixable(self, terrain: Terrain) -> bool:
        """Return whether `terrain` can share one engine with other terrains."""
        return self.name == "warp" and all(
            solid.geometry_type in ("plane", "box") for solid in terrain.solids
        )

    def get_device(self) -> Device:
        """Return the device for this engine's arrays, or raise `InputError` if it cannot run."""
        if self.name == "warp":
            from gsc_sim.engines.warp.engine import select_device

            return select_device()
        if self.name == "isaacgym":
            find_python(self.isaac_python)
        return HostDevice()

    def check_support(self, terrain: Terrain, robot_model: Path | None) -> None:
        """Raise `InputError` if this engine cannot run, or cannot simulate the arguments."""
        from gsc_sim.engines.mujoco.model import make_robot_spec

        self.get_device()
        check_engine_support(self.name, terrain, robot_model)
        make_robot_spec(robot_model)

    def create_engine(self, terrain: Terrain, settings: EngineSettings) -> Engine:
        return self.create_mixture_engine([terrain], np.zeros(settings.num_envs, int), settings)

    def create_mixture_engine(
        self, terrains: Sequence[Terrain], terrain_ids: Indices, settings: EngineSettings
    ) -> Engine:
        """Simulate robot i on `terrains[terrain_ids[i]]`; several must all be mixable."""
        for terrain in terrains:
            check_engine_support(self.name, terrain, settings.robot_model)
        if self.name == "warp":
            from gsc_sim.engines.warp.engine import WarpEngine

            return WarpEngine(terrains, terrain_ids, settings, self.get_device())
        (terrain,) = terrains
        if self.name == "isaacgym":
            from gsc_sim.engines.isaac.engine import IsaacEngine

            return IsaacEngine(terrain, settings, self.isaac_python)
        from gsc_sim.engines.mujoco.engine import MujocoEngine

        return MujocoEngine(terrain, settings)


MUJOCO = EngineFactory()
