"""`device`, on a machine whose GPU is hidden if it has one."""

import os
import subprocess
import sys

import pytest
import surestep


def run(program: str) -> subprocess.CompletedProcess[str]:
    hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "LD_LIBRARY_PATH": ""}
    return subprocess.run(
        [sys.executable, "-c", program], env=hidden, capture_output=True, check=False, text=True
    )


@pytest.mark.parametrize("command", ["simulate", "tune", "compare"])
def test_a_missing_gpu_is_a_runtime_error(command: str) -> None:
    done = run(f"import surestep; surestep.example('boyan').{command}(device='gpu')")
    assert "RuntimeError: no GPU was found" in done.stderr


def test_the_device_is_checked() -> None:
    problem = surestep.example("boyan")
    assert problem.simulate(steps=10, replicas=4, device="cpu").to_dict()["simulation"]
    with pytest.raises(ValueError, match="`device`"):
        problem.simulate(device="tpu")  # type: ignore[arg-type]


@pytest.mark.skipif(sys.platform != "linux", reason="the library has another name")
def test_the_compiler_of_nvidias_wheel_is_found_by_name() -> None:
    pytest.importorskip("nvidia.cuda_nvrtc")
    done = run(
        "import ctypes, surestep._nvrtc\n"
        "surestep._nvrtc.preload_for(['--device=gpu'])\n"
        "nvrtc, program = ctypes.CDLL('libnvrtc.so.12'), ctypes.c_void_p()\n"
        "nvrtc.nvrtcCreateProgram(ctypes.byref(program), b'__global__ void f() {}', None, 0, None, None)\n"
        "print(nvrtc.nvrtcCompileProgram(program, 0, None))"
    )
    assert done.stdout == "0\n", done.stderr
