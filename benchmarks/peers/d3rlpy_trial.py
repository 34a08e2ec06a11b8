"""Time and score the example's d3rlpy FQE on one seed, as ``benchmarks.timing.ope`` does ours.

Run it from the repository's root: ``.venv-ope/bin/python -m benchmarks.peers.d3rlpy_trial SEED``.
It prints one JSON list.
"""

import json
import runpy
import sys

from ..timing.ope import EXAMPLE, trial

if __name__ == "__main__":
    example = runpy.run_path(str(EXAMPLE))
    print(json.dumps(trial(example["d3rlpy_fqe"], [int(sys.argv[1])])))
