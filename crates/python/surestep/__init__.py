"""Which step size is safe for TD learning or an LMS filter on Markov data, and what error it gives.

`td`, `lms`, `lsa`, `from_gymnasium`, `load` and `example` give a `Problem`. Its methods are the
commands of `surestep`, and each gives an `Answer`.

>>> import surestep
>>> problem = surestep.td(transitions=[[0.9, 0.1], [0.5, 0.5]], reward=[0, 1], features="tabular", discount=0.9)
>>> answer = problem.analyze(steps=20_000)
>>> answer.tuning.step < answer.limits.mean_square.value
True
"""

from . import results
from ._answer import Answer, merge, read
from ._builders import example, examples, lms, load, lsa, rules, td
from ._core import VERSION as _VERSION
from ._gymnasium import from_gymnasium
from ._problem import Problem

__version__: str = _VERSION

__all__ = [
    "Answer",
    "Problem",
    "example",
    "examples",
    "from_gymnasium",
    "lms",
    "load",
    "lsa",
    "merge",
    "read",
    "results",
    "rules",
    "td",
]
