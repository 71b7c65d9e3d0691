"""The container's entry script, which copies the image's compiled kernels to the volume."""

import os
import shutil
import subprocess

import pytest


@pytest.fixture
def enter_container(pytestconfig, tmp_path):
    """Return a function that runs a command as the image does, with a given cache directory."""
    for name in ("env/setup.bash", "install/setup.bash", "cache/gsc/kernels/code"):
        (tmp_path / "image" / name).parent.mkdir(parents=True)
        (tmp_path / "image" / name).touch()
    script = shutil.copy(pytestconfig.rootpath / "scripts/docker/enter", tmp_path / "image")

    def run_command(cache_directory, *command):
        environment = os.environ | {"XDG_CACHE_HOME": str(cache_directory)}
        return subprocess.check_output([script, *command], env=environment, text=True)

    return run_command


@pytest.mark.parametrize("existing_names", [[], ["other"]])
def test_kernels_are_copied_before_the_command_runs(enter_container, tmp_path, existing_names):
    kernels = tmp_path / "cache/gsc/kernels"
    for name in existing_names:
        (kernels / name).mkdir(parents=True)
    assert enter_container(tmp_path / "cache", "ls", kernels).split() == ["code", *existing_names]


def test_command_runs_without_a_writable_cache(enter_container):
    assert enter_container("/dev/null/cache", "echo", "ran") == "ran\n"
