"""Test that a policy step on Warp is one simulation, with a fixed number of launches."""

import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from gsc_core.policy.inference import load_policy
from gsc_sim.engines.base import EngineSettings, ResetState
from gsc_sim.engines.devices import HostDevice
from gsc_sim.engines.factory import MUJOCO, EngineFactory
from gsc_sim.terrain import make_terrain, sample_height
from gsc_training.task.locomotion_env import LocomotionEnv
from gsc_training.task.settings import EpisodeSettings, TaskSettings

wp = pytest.importorskip("warp", reason="GSC_WARP=1 ./run installs it")

needs_gpu = pytest.mark.skipif(not wp.is_cuda_available(), reason="needs an NVIDIA GPU")

WARP = EngineFactory("warp")
TERRAINS = ("flat", "slope:20", "rough:0.06", "stairs:0.1", "slope:-20")


def make_env(terrains, engine=WARP, seconds=20.0):
    """Return two robots for each of `terrains`, with a different forward command on each."""
    terrain_configs = tuple(
        {
            "terrain": terrain,
            "episode": {"command_min": [i / 10, 0, 0], "command_max": [i / 10, 0, 0]},
        }
        for i, terrain in enumerate(terrains)
    )
    info = load_policy("default").info
    return LocomotionEnv(
        TaskSettings(terrain_configs, EpisodeSettings(seconds=seconds)),
        info.controller,
        info.scales,
        num_envs=2 * len(terrains),
        seed=0,
        engine=engine,
    )


def get_positions_m(env):
    truths = [env.device.to_host(group.engine.truth) for group in env.groups]
    return np.concatenate([truth["position_w"] for truth in truths])


def test_flights_and_ramps_share_the_simulation_and_match_mujoco():
    """Each robot is dropped beyond the start of its course, where the terrains differ."""
    texts = ("flight:0.1:0.6:3", "rough:0.06", "ramp:-15", "flat", "flight:-0.15:0.9:2", "ramp:10")
    terrains = [make_terrain(text, 0) for text in texts]
    assert len(make_env(texts).groups) == 1
    mixture = WARP.create_mixture_engine(
        terrains, np.arange(len(texts)), EngineSettings(len(texts), 70.0, 1.5)
    )
    engines = [MUJOCO.create_engine(terrain, EngineSettings(1, 70.0, 1.5)) for terrain in terrains]
    expected = [drop_robots(MUJOCO, *pair)[0] for pair in zip(engines, zip(terrains), strict=True)]
    assert drop_robots(WARP, mixture, terrains) == pytest.approx(np.array(expected), abs=0.002)


def drop_robots(factory, engine, terrains):
    """Return the positions of robots that held a stance for 0.3 s, one on each terrain."""
    device, states = factory.get_device(), ResetState.array(len(terrains))
    states.needs_reset, states.friction, states.orientation = True, 0.8, (1.0, 0.0, 0.0, 0.0)
    states.q = (0.0, 0.85, -1.6) * 4
    states.position_w = [(2.2, 0.0, sample_height(t.heights_m, 2.2, 0.0) + 0.39) for t in terrains]
    engine.reset(device.to_device(states))
    engine.step(device.to_device(np.repeat(70.0 * states.q[:, None], 300, axis=1)))
    return device.to_host(engine.truth)["position_w"]


def test_mixture_in_one_simulation_matches_mujoco_on_each_terrain():
    actual, expected = make_env(TERRAINS), make_env(TERRAINS, MUJOCO)
    assert len(actual.groups) == 1
    for env in (actual, expected):
        for _ in range(20):
            env.step(env.actions)
    assert get_positions_m(actual) == pytest.approx(get_positions_m(expected), abs=0.01)
    assert actual.env_states.command[:, 0] == pytest.approx(np.repeat(0.1 * np.arange(5), 2))
    assert actual.pop_metrics()["falls"] == 0


@pytest.fixture
def launch_counts(monkeypatch):
    """Count the graph launches and the launches of each batch kernel, on Warp's CPU device."""
    counts, make_runner, capture_launch = Counter(), HostDevice.make_runner, wp.capture_launch

    def make_counting_runner(*runner_arguments, **keywords):
        run = make_runner(*runner_arguments, **keywords)

        def count_and_run(batch_kernel, *arguments):
            counts[batch_kernel.__name__] += 1
            run(batch_kernel, *arguments)

        return count_and_run

    def count_and_launch(graph):
        counts["graph"] += 1
        capture_launch(graph)

    monkeypatch.setattr("gsc_sim.engines.warp.engine.select_device", HostDevice)
    monkeypatch.setattr(HostDevice, "make_runner", make_counting_runner)
    monkeypatch.setattr(wp, "capture_launch", count_and_launch)
    return counts


def count_step_launches(env, launch_counts):
    launch_counts.clear()
    env.step(env.actions)
    return launch_counts.copy()


def test_launch_counts_do_not_depend_on_terrain_count(launch_counts):
    single, mixture = make_env(["rough:0.06"]), make_env(TERRAINS)
    single.step(single.actions)
    mixture.step(mixture.actions)
    assert count_step_launches(mixture, launch_counts) == count_step_launches(single, launch_counts)


def test_only_step_with_reset_launches_reset_kernels(launch_counts):
    env = make_env(["rough:0.06"], seconds=0.03)
    _, without_reset, with_reset = (count_step_launches(env, launch_counts) for _ in range(3))
    assert without_reset["graph"] == 10  # one for each physics step
    assert with_reset - without_reset == {
        "graph": 3,
        "apply_reset_parameters": 1,
        "apply_reset_poses": 1,
        "read_truth_after_reset": 1,
    }


@needs_gpu
def test_policy_step_is_one_cuda_graph_that_matches_separate_launches(monkeypatch):
    from gsc_sim.engines import cuda_device

    with monkeypatch.context() as patch:
        patch.setattr(cuda_device.CudaDevice, "make_graph", HostDevice.make_graph)
        expected = make_env(TERRAINS, seconds=0.03)
        for _ in range(8):
            expected.step(expected.actions)
    actual = make_env(TERRAINS, seconds=0.03)
    actual.step(actual.actions)
    graphs, capture_launch = [], wp.capture_launch
    monkeypatch.setattr(wp, "capture_launch", lambda g: (graphs.append(g), capture_launch(g)))
    monkeypatch.delattr(wp, "launch")
    monkeypatch.delattr(cuda_device, "make_cuda_kernel")
    for _ in range(7):
        actual.step(actual.actions)
    assert graphs == graphs[:1] * 7
    assert list(actual.env_states.step_count) == [2] * 10
    assert get_positions_m(actual) == pytest.approx(get_positions_m(expected), abs=1e-4)


def test_step_and_reset_copy_no_host_data_into_warp_arrays(monkeypatch):
    """CUDA rejects a copy from pageable host memory in a conditional graph node."""
    monkeypatch.setattr("gsc_sim.engines.warp.engine.select_device", HostDevice)
    monkeypatch.setattr("gsc_sim.engines.warp.engine.make_graph", lambda function, _: function)
    env = make_env(TERRAINS, seconds=0.01)
    for method in ("_init_from_data", "assign", "numpy"):
        monkeypatch.delattr(wp.array, method)
    env.step(env.actions)
    assert env.env_states.timed_out.all()


# This compiles for an H100 without loading the result, so it needs no GPU.
CACHE_SCRIPT = """
from types import SimpleNamespace
import numba, numpy as np
from numba.cuda import codegen, dispatcher
from gsc_sim.engines.base import ResetState
from gsc_sim.engines.cuda_device import make_cuda_kernel
from gsc_sim.engines.warp.engine import _write_reset_mask
h100 = SimpleNamespace(compute_capability=(9, 0))
dispatcher.get_current_device = lambda: h100
dispatcher._Kernel.bind = lambda _: None
codegen.devices.get_context = lambda: SimpleNamespace(device=h100)
codegen.JITCUDACodegen.magic_tuple = lambda _: h100.compute_capability
arguments = (np.asarray(ResetState.array(2)), np.zeros(2, bool), np.zeros(1, np.int32))
cuda_kernel = make_cuda_kernel(_write_reset_mask)
compiled = cuda_kernel.compile((numba.typeof(np.arange(2)), numba.typeof(arguments)))
print(cuda_kernel.stats.cache_hits.total(), "st.global" in compiled.inspect_asm((9, 0)))
"""


def test_second_process_loads_cuda_kernel_from_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    outputs = [subprocess.check_output([sys.executable, "-c", CACHE_SCRIPT]) for _ in range(2)]
    assert outputs == [b"0 True\n", b"1 True\n"]
