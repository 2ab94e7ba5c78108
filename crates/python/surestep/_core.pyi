from collections.abc import Callable, Sequence
from os import PathLike
from typing import TypeAlias, final

__all__ = ["FORMS", "VERSION", "Answer", "Problem", "list_examples", "run_command"]

_Progress: TypeAlias = Callable[[str, float], object]

VERSION: str
FORMS: list[str]

@final
class Problem:
    @staticmethod
    def load(path: str | PathLike[str], name: str | None, progress: _Progress) -> Problem: ...
    @staticmethod
    def example(example: str, name: str | None, progress: _Progress) -> Problem: ...
    @staticmethod
    def from_keys(
        keys: str,
        arguments: Sequence[str],
        files: Sequence[tuple[str, bytes]],
        name: str | None,
        progress: _Progress,
    ) -> Problem: ...
    def ask(self, command: str, options: Sequence[str], report: bool, progress: _Progress) -> Answer: ...
    @property
    def name(self) -> str: ...
    @property
    def labels(self) -> list[str]: ...
    @property
    def notes(self) -> list[str]: ...
    @property
    def fingerprint(self) -> str: ...

@final
class Answer:
    @staticmethod
    def from_json(json: bytes) -> Answer: ...
    @staticmethod
    def merge(shards: Sequence[tuple[str, bytes]], progress: _Progress) -> Answer: ...
    def __getitem__(self, form: str, /) -> str: ...

def list_examples() -> list[tuple[str, str]]: ...
def run_command(arguments: Sequence[str]) -> int: ...
