"""Each package.xml names what its package imports, and nothing else."""

import ast
import runpy
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from catkin_pkg.package import parse_package

import gsc_core

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # from inside catkin_pkg

ROOT = Path(__file__).parents[2]
PACKAGE_DIRECTORIES = [
    *sorted(setup.parent for setup in ROOT.glob("ros2_ws/src/*/setup.py")),
    ROOT / "training",
    ROOT / "benchmarks",
]

# From rosdep/python.yaml in ros/rosdistro. Any other import is a ROS package of the same name.
ROBOT_KEYS = {
    "annotated_types": "python3-pydantic",
    "llvmlite": "python3-numba",
    "numba": "python3-numba",
    "numpy": "python3-numpy",
    "onnxruntime": "python3-onnxruntime-pip",
    "pydantic": "python3-pydantic",
    "pydantic_core": "python3-pydantic",
    "rosbags": "python3-rosbags-pip",
    "tqdm": "python3-tqdm",
    "yaml": "python3-yaml",
    "zstandard": "python3-rosbags-pip",
}
FULL_KEYS = {
    "joblib": "python3-joblib",
    "matplotlib": "python3-matplotlib",
    "mujoco": "python3-mujoco-pip",
    "OpenGL": "python3-opengl",
    "PIL": "python3-pil",
    "scipy": "python3-scipy",
    "tensorboard": "python3-tensorboard-pip",
    "torch": "python3-pytorch-pip",
    "trimesh": "python3-trimesh-pip",
    "websockets": "python3-websockets",
}
NO_KEY = {
    *("av", "cyclonedds", "mcap", "mujoco_warp", "onnx", "plotly", "pyarrow", "rsl_rl"),
    *("gymnasium", "tensordict", "unitree_sdk2py", "viser", "warp"),
}
# What a package runs, or what a library loads for it.
UNIMPORTED = {
    "gsc_bringup": {"gsc_cpg_controller", "gsc_policy_node", "gsc_sim_bridge", "ros2launch"},
    "gsc_training": {"tensorboard"},
    "gsc_viewer": {"OpenGL"},
}
# The ROS package that installs each Python package of another name.
ROS_PACKAGES = {"gsc_go2": "gsc_cli", "gsc_study": "gsc_training"}
IN_ANOTHER_PYTHON = ROOT / "ros2_ws/src/gsc_sim/gsc_sim/engines/isaac/worker.py"


def find_imports(directory):
    """Return the external imports of all Python packages in a ROS package's `directory`."""
    names = set()
    for path in set(directory.glob("gsc_*/**/*.py")) - {IN_ANOTHER_PYTHON}:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                names.add(node.module)
    packages = {name.partition(".")[0] for name in names} - sys.stdlib_module_names
    return {ROS_PACKAGES.get(name, name) for name in packages}


@pytest.mark.parametrize("profile", ["", "robot"])
@pytest.mark.parametrize("directory", PACKAGE_DIRECTORIES, ids=lambda directory: directory.name)
def test_manifest_lists_imports_of_each_profile(directory, profile):
    manifest = parse_package(str(directory))
    manifest.evaluate_conditions({"GSC_PROFILE": profile} if profile else {})
    listed = {each.name for each in manifest.exec_depends if each.evaluated_condition}

    used = find_imports(directory) - {manifest.name} | UNIMPORTED.get(manifest.name, set())
    used -= NO_KEY | (FULL_KEYS.keys() if profile else set())
    assert listed == {(ROBOT_KEYS | FULL_KEYS).get(name, name) for name in used}


def test_manual_names_libraries_without_rosdep_key():
    manual = (ROOT / "docs/install.md").read_text()
    assert {name for name in NO_KEY if f"`{name}`" not in manual} == set()


def test_every_package_has_the_version_that_bags_record():
    for directory in [*PACKAGE_DIRECTORIES, ROOT / "ros2_ws/src/gsc_interfaces"]:
        assert parse_package(str(directory)).version == gsc_core.__version__
    for path in [
        ROOT / "pyproject.toml",
        *(directory / "setup.py" for directory in PACKAGE_DIRECTORIES),
    ]:
        assert f'version="{gsc_core.__version__}"' in path.read_text().replace(" ", "")


@pytest.mark.parametrize("version", [(3, 8, 10), (3, 10, 12)], ids=["foxy", "humble"])
def test_colcon_build_on_old_python_suggests_docker(monkeypatch, version):
    monkeypatch.setitem(sys.modules, "setuptools", Mock())
    monkeypatch.setattr(sys, "version_info", version)
    with pytest.raises(SystemExit, match="docker build --target robot"):
        runpy.run_path(str(ROOT / "ros2_ws/src/gsc_core/setup.py"))
