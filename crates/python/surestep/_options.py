"""Keyword arguments as the options of a command, and its messages with keywords for options."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from .results import Schedule

Step: TypeAlias = float | str | Schedule | Mapping[str, float]

_OPTION = re.compile(r"'--([a-z-]+)(?: <[^>]+>)?'|(?<![\w=-])--([a-z][a-z-]*)(?![\w=-])")
_HINTS = {
    "algorithms": "; it takes names, and `vary={'eta': [4]}` sets a parameter. "
    "A rule of your own goes in the problem's `algorithm`, and its name here",
}


def words(options: Mapping[str, Any]) -> list[str]:
    """The options as they would be typed. `None` and `False` leave one out."""
    typed = []
    for keyword, value in options.items():
        option = f"--{keyword.replace('_', '-')}"
        if value is True:
            typed.append(option)
        elif keyword == "vary" and isinstance(value, Mapping):
            typed += [
                f"{option}={name.removesuffix('_')}={_word(keyword, values)}"
                for name, values in value.items()
            ]
        elif value is not None and value is not False:
            typed.append(f"{option}={_word(keyword, value)}")
    return typed


def reworded(message: str) -> str:
    """The command's message, with `steps` for `--steps <N>`."""
    return _OPTION.sub(lambda found: f"`{(found[1] or found[2]).replace('-', '_')}`", message)


def _word(keyword: str, value: Any) -> str:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Schedule):
        value = {"scale": value.scale, "offset": value.offset, "power": value.power}
    if isinstance(value, Mapping):
        if keyword != "step":
            raise ValueError(f"`{keyword}` cannot take the dictionary {dict(value)}{_HINTS.get(keyword, '')}")
        return _schedule(value)
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return ",".join(_word(keyword, item) for item in value)
    return str(value)


def _schedule(keys: Mapping[str, Any]) -> str:
    if not {"scale", "power"} <= keys.keys() <= {"scale", "offset", "power"}:
        raise ValueError(
            f"`step`: a schedule has the keys scale, power and perhaps offset, but has {list(keys)}"
        )
    if keys["power"] == 0:
        return str(keys["scale"])
    shift = f"+{keys.get('offset', 0)}".replace("+-", "-")
    return f"{keys['scale']}/(n{shift})^{keys['power']}"
