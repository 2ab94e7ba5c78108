"""Runs the commands of the README and the manual, each page in a folder of its own."""

import contextlib
import io
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("crates/*/README.md")]
FIRST_COMMAND = "cargo run --release --"
# .ci/run, .ci/release and `cargo xtask cluster` cover these. The benchmark is timed, so it is no test.
RUN_ELSEWHERE = re.compile(r"cargo (test|install|xtask)|\.ci/run|sbatch|pip ")


def blocks(page: Path) -> list[tuple[str, str]]:
    return re.findall(
        r"^```(\w*)\n(.*?)^```",
        page.read_text(encoding="utf-8"),
        re.MULTILINE | re.DOTALL,
    )


def run(command: str, folder: Path) -> str:
    done = subprocess.run(
        command,
        shell=True,
        cwd=folder,
        capture_output=True,
        check=False,
        encoding="utf-8",
    )
    assert done.returncode == 0, f"{command}\n{done.stderr}"
    return done.stdout


def has_commands(page: Path) -> bool:
    return any(language in ("sh", "python") for language, _ in blocks(page))


@pytest.mark.parametrize(
    "page",
    sorted(filter(has_commands, PAGES)),
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_commands_run_and_print_what_the_page_shows(
    page: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    monkeypatch.chdir(tmp_path)
    variables: dict[str, Any] = {}
    printed = ""
    for language, text in blocks(page):
        if language == "sh":
            printed = ""
            for line in text.replace("\\\n", " ").splitlines():
                command = line.replace(FIRST_COMMAND, "surestep")
                if not RUN_ELSEWHERE.match(command):
                    printed += run(re.sub(r"^python ", f"{sys.executable} ", command), tmp_path)
        elif language == "python":
            # The blocks of a page are one program.
            with contextlib.redirect_stdout(io.StringIO()) as screen:
                exec(text, variables)  # noqa: S102
            printed = screen.getvalue()
        elif language == "output":
            assert text.strip("\n") in printed


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files(page: Path) -> None:
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\(([\w./-]+\.[a-z]+)(?:#[^)]*)?\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
