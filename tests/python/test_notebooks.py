"""Runs the notebooks in a real kernel."""

from pathlib import Path
from typing import Any

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[2] / "docs" / "notebooks").glob("*.ipynb"))


@pytest.fixture(autouse=True)
def inline_plots(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delenv("MPLBACKEND")


def outputs(notebook: Any, folder: Path) -> list[Any]:
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}}).execute()
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_shows_a_report_and_a_plot(path: Path, tmp_path: Path) -> None:
    shown = [output.get("data", {}) for output in outputs(nbformat.read(path, as_version=4), tmp_path)]
    assert any("surestep report" in data.get("text/html", "") for data in shown)
    assert any("image/png" in data for data in shown)


def test_a_notebook_shows_progress_and_clears_it(tmp_path: Path) -> None:
    cell = """
import signal, surestep
from IPython import get_ipython

def interrupt(message):
    if "simulating" in message["content"]["data"].get("text/html", ""):
        signal.raise_signal(signal.SIGINT)
    return message

get_ipython().display_pub.register_hook(interrupt)
try:
    surestep.example("boyan").simulate(steps=1e11, replicas=1000, threads=1)
except KeyboardInterrupt:
    print("stopped")
"""
    line, printed = outputs(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)]), tmp_path)
    assert (line.data, printed.text) == ({"text/plain": ""}, "stopped\n")
