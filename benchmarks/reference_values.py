"""Fills in the stored reference values of the oracle's tests, from the independent simulator.

Run ``python -m benchmarks.reference_values``; it takes a few minutes. To add a case, add its
layout, discount, action weights, rollouts and states to the file, and run this.
"""

import json
from pathlib import Path

import numpy as np

from gym_walls import Layout
from gym_walls.progress import track

from .simulator import simulated_values

PATH = Path(__file__).parents[1] / "tests" / "oracle" / "rollout_references.json"


def main() -> None:
    cases = json.loads(PATH.read_bytes())
    for case in track(cases, "Rolling out"):
        layout = Layout.from_json(json.dumps(case["layout"]))
        table = np.reshape(case["action_weights"] or np.ones(360), (1, 1, 360)).astype(float)
        found = simulated_values(layout, case["gamma"], table, case["states"], case["rollouts"])
        case["values"], case["standard_errors"] = np.round(found, 4).tolist()
    PATH.write_text("[\n" + ",\n".join(map(json.dumps, cases)) + "\n]\n", "utf-8")


if __name__ == "__main__":
    main()
