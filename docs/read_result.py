"""Run surestep from Python and read its result: python read_result.py problem.toml"""

import json
import subprocess
import sys
from typing import Any


def surestep(*arguments: str) -> dict[str, Any]:
    """The object that `--json` prints. Notes and errors pass through to standard error."""
    run = subprocess.run(
        ["surestep", *arguments, "--json"], stdout=subprocess.PIPE, check=True
    )
    result: dict[str, Any] = json.loads(run.stdout)
    return result


if __name__ == "__main__":
    result = surestep("analyze", *sys.argv[1:])
    if result.get("tuning") is None:
        print("No step is recommended.", *result["notes"], sep="\n")
    else:
        limit, tuning = result["limits"]["mean_square"], result["tuning"]
        print(f"Steps below {limit['value']:.4g} are stable ({limit['method']}).")
        print(
            f"The best is {tuning['step']:.4g}, with the error {tuning['error']:.4g}."
        )
