"""Long work: progress, Ctrl-C, threads and processes."""

import multiprocessing
import os
import pty
import signal
import subprocess
import sys
import threading
from typing import Any

import pytest
import surestep

from support import command, small

# Hours of work, so a test that does not stop it never ends.
ENDLESS = "step=0.01, steps=1e11, replicas=1000, threads=1"


def endless(progress: Any) -> None:
    small().simulate(step=0.01, steps=1e11, replicas=1000, threads=1, progress=progress)


def test_ctrl_c_stops_the_work_and_the_next_call_runs() -> None:
    def interrupt(stage: str, _: float) -> None:
        if stage == "simulating":
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        endless(interrupt)
    assert small().limits(threads=1).limits.mean_square.value > 0


def test_other_threads_run_meanwhile() -> None:
    has_begun, has_run = threading.Event(), threading.Event()

    def other() -> None:
        has_begun.wait()
        has_run.set()

    def progress(*_: object) -> None:
        if has_run.is_set():
            raise TimeoutError
        has_begun.set()

    # With this interval, the other thread runs only where this one lets go of the GIL.
    interval = sys.getswitchinterval()
    threading.Thread(target=other).start()
    sys.setswitchinterval(1000)
    try:
        with pytest.raises(TimeoutError):
            endless(progress)
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize(
    "arguments",
    [
        ["-c", f"import surestep; surestep.example('boyan').simulate({ENDLESS})"],
        ["-m", "surestep", "simulate", "--example=boyan", "--steps=1e11", "--replicas=1000", "--threads=1"],
    ],
)
def test_a_terminal_shows_progress_until_ctrl_c(arguments: list[str]) -> None:
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [sys.executable, *arguments], stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as child:
        os.close(terminal)
        shown = b""
        while b"simulating" not in shown:
            shown += os.read(screen, 1024)
        child.send_signal(signal.SIGINT)
        assert child.wait() == -signal.SIGINT


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_has_threads_of_its_own() -> None:
    problem = small()
    answer = problem.limits()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(surestep.Problem.limits, [problem]).get(timeout=120) == answer


def test_the_package_holds_the_command() -> None:
    def run(*arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [sys.executable, "-m", "surestep", *arguments], capture_output=True, encoding="utf-8", check=False
        )

    assert run("limits", "--example=boyan").stdout == command("limits", "--example=boyan").stdout
    assert run("--version").stdout == f"surestep {surestep.__version__}\n"
    assert run("limits", "--example=none").returncode == run("limit").returncode == 2


def test_numpy_is_the_only_library_that_is_imported() -> None:
    optional = ["scipy", "pandas", "polars", "matplotlib", "gymnasium", "IPython"]
    program = (
        f"import doctest, sys; sys.modules.update(dict.fromkeys({optional})); import surestep; "
        "result = doctest.testmod(surestep); assert result.attempted and not result.failed"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
