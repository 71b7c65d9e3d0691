import os
import subprocess
import sys
import time

import numba
import numpy as np
import pytest

from gsc_core.jit import progress
from gsc_core.jit.kernel import kernel
from gsc_core.jit.progress import CompilationProgress
from gsc_core.jit.records import PerJoint, Record, Vector
from gsc_core.jit.scalar import fill_array, saturate

COUNT_CODE = "from gsc_core.jit.progress import PROGRESS; print(PROGRESS.kernel_count)"


@pytest.fixture
def python_runner(tmp_path):
    """Return a function that runs code with two packages, where one's kernel calls the other's."""
    files = {
        "gsc_low/limits.py": "LIMIT = 23.7\n",
        "gsc_low/callee.py": (
            "from gsc_low import (\n    limits,\n)\n@kernel\ndef limit(): return limits.LIMIT\n"
        ),
        "gsc_low/unused.py": "",
        "gsc_high/caller.py": (
            "import numpy\nfrom gsc_low.callee import limit\n"
            "@kernel\ndef twice(): return 2 * limit()\n"
            "@kernel\ndef halve(value): return value / 2\n"
            "@kernel\ndef allocate(): return numpy.zeros(3)[0]\n"
            "@kernel\ndef allocate_in_callee(): return allocate()\n"
            "@kernel\ndef thrice(): return 3 * limit()\n"
        ),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).with_name("__init__.py").touch()
        (tmp_path / name).write_text(f"from gsc_core.jit.kernel import kernel\n{text}")
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}

    def run_code(code, setup_code=""):
        command = [
            sys.executable,
            "-B",
            "-c",
            f"{setup_code}\nfrom gsc_high.caller import *; {code}",
        ]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )

    return run_code


def test_cache_is_invalidated_by_constant_change_in_another_package(python_runner, tmp_path):
    code = "print(twice(), len(twice.stats.cache_hits))"
    assert python_runner(code).stdout == "47.4 0\n"
    (tmp_path / "gsc_low/unused.py").write_text("LIMIT = 10.0\n")
    assert python_runner(code).stdout == "47.4 1\n"
    (tmp_path / "gsc_low/limits.py").write_text("LIMIT = 10.0\n")
    assert python_runner(code).stdout == "20.0 0\n"


def test_new_cache_entry_deletes_only_entries_unused_for_30_days(python_runner, tmp_path):
    cache_directory = tmp_path / "cache/gsc/kernels/gsc_high.caller"
    for name, age_days in (("old", 31), ("recent", 29)):
        (cache_directory / name).mkdir(parents=True)
        os.utime(cache_directory / name, (0, time.time() - age_days * 24 * 3600))
    python_runner("twice()")
    assert not (cache_directory / "old").exists()
    assert (cache_directory / "recent").exists()


def test_source_edit_during_import_does_not_cache_stale_code(python_runner, tmp_path):
    edit_code = (
        "import time; time.sleep(0.05); open('gsc_low/limits.py', 'w').write('LIMIT = 10.0')"
    )
    assert python_runner("print(twice())", f"import gsc_low.limits; {edit_code}").stdout == "47.4\n"
    assert python_runner("print(twice())").stdout == "20.0\n"


def test_kernel_compiles_in_main_module(python_runner):
    script = "from gsc_core.jit.kernel import kernel; print(kernel(lambda: 3)())"
    assert python_runner(script).stdout == "3\n"


def test_unwritable_cache_does_not_run_stale_code(python_runner, tmp_path):
    (tmp_path / "cache").write_text("a file, where the directory should be")
    result = python_runner("print(twice())")
    assert result.stdout == "47.4\n"
    (warning,) = result.stderr.splitlines()
    assert f"{tmp_path}/cache/gsc/kernels: Not a directory" in warning
    (tmp_path / "gsc_low/limits.py").write_text("LIMIT = 10.0\n")
    assert python_runner("print(twice())").stdout == "20.0\n"


def test_allocating_kernel_fails_to_compile(python_runner):
    assert python_runner("print(allocate.py_func())").stdout == "0.0\n"
    assert "Failed in nopython mode pipeline" in python_runner("allocate()").stderr
    assert "Failed in nopython mode pipeline" in python_runner("allocate_in_callee()").stderr


def test_callee_is_loaded_from_the_cache_for_a_new_caller(python_runner):
    assert python_runner(f"print(twice(), limit.signatures); {COUNT_CODE}").stdout == "47.4 []\n2\n"
    assert python_runner(f"print(thrice()); {COUNT_CODE}").stdout == "71.1\n1\n"


def test_cache_survives_a_change_of_modification_time(python_runner, tmp_path):
    python_runner("twice()")
    os.utime(tmp_path / "gsc_high/caller.py", (0, 0))
    assert python_runner(f"twice(); {COUNT_CODE}").stdout == "0\n"


def test_kernel_missing_from_the_warm_up_is_reported(python_runner):
    code = "from gsc_core.jit.progress import PROGRESS; halve(1); PROGRESS.finish_warm_up()"
    result = python_runner(f"{code}; halve(2); twice(); twice()")
    assert result.stderr == "kernel twice was missing from the warm-up, and delays a step\n"


@pytest.mark.parametrize(("is_terminal", "expected_counts"), [(True, [3, 6, 9]), (False, [])])
def test_progress_is_logged_every_3_s_on_a_terminal(
    monkeypatch, caplog, is_terminal, expected_counts
):
    compilation = CompilationProgress()
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    for time_s in [*range(10), 100]:  # the last is too short a series to report
        monkeypatch.setattr(progress, "monotonic", lambda time_s=time_s: time_s)
        compilation.count_kernel()
    assert [record.args[0] for record in caplog.records] == expected_counts


class Fields(Record):
    short: Vector
    long: PerJoint
    guard: float


def test_fields_of_different_shapes_share_a_callee():
    @kernel
    def fill_fields(fields):
        fill_array(fields.long, 2.0)
        fill_array(fields.short, 1.0)

    fill_fields(fields := Fields.zeros())
    assert np.frombuffer(fields.tobytes()).tolist() == [1.0] * 3 + [2.0] * 12 + [0.0]


def test_plain_numba_function_can_call_a_kernel():
    assert numba.njit(lambda value: saturate(value, 2.0))(-3.0) == -2.0


@kernel
def sum_to(count):
    return count + sum_to(count - 1) if count else 0


def test_recursive_kernel_can_be_a_callee():
    assert kernel(lambda count: 2 * sum_to(count))(4) == 20


def test_corrupt_cache_files_are_recompiled_and_replaced(python_runner, tmp_path):
    code = "print(twice(), halve(3), len(twice.stats.cache_hits), len(halve.stats.cache_hits))"
    python_runner(code)
    (truncated,) = tmp_path.rglob("*twice*.nbc")
    truncated.write_bytes(truncated.read_bytes()[:1000])
    (index,) = tmp_path.rglob("*.limit*.nbi")
    index.write_bytes(bytes(4))
    (zeroed,) = tmp_path.rglob("*halve*.nbc")
    data = bytearray(zeroed.read_bytes())
    offset = data.index(b"\x7fELF") + 64  # the machine code, so that the pickle stays valid
    data[offset : offset + 256] = bytes(256)
    zeroed.write_bytes(data)
    assert python_runner(code).stdout == "47.4 1.5 0 0\n"
    assert python_runner(code).stdout == "47.4 1.5 1 1\n"


def test_write_error_warns_once_and_never_loads_code_of_another_signature(python_runner, tmp_path):
    python_runner("halve(3)")
    (index,) = tmp_path.rglob("*halve*.nbi")
    index.write_bytes(b"")
    # The index fits in this limit, and the code does not.
    limit_code = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    result = python_runner("print(halve(0.5), twice())", limit_code)
    assert result.stdout == "0.25 47.4\n"
    (warning,) = result.stderr.splitlines()
    assert f"{tmp_path}/cache/gsc/kernels: File too large" in warning
    assert index.stat().st_size > 0
    assert python_runner("print(halve(0.5))").stdout == "0.25\n"
