"""A scikit-learn regressor as an evaluator, tuned and compared with LSTD.

Run it with ``python examples/sklearn_evaluator.py``, or hand the function to the command:
``gym-walls run --evaluator examples/sklearn_evaluator.py:boosted_trees --evaluator lstd``.
"""

import argparse

import rich
from sklearn.ensemble import HistGradientBoostingRegressor

import gym_walls
from gym_walls.evaluation.contracts import Predict
from gym_walls.study.tables import terminal_table


def boosted_trees(data: gym_walls.Dataset, seed: int, min_samples_leaf: int = 1000) -> Predict:
    """Regress each state's discounted return on its position."""
    model = HistGradientBoostingRegressor(
        min_samples_leaf=min_samples_leaf, early_stopping=False, random_state=seed
    )
    predict: Predict = model.fit(data.states, data.returns()).predict
    return predict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="little data, to try it out")
    parser.add_argument("--out", help="a new folder for the results and the report")
    options = parser.parse_args()
    table = gym_walls.benchmark(
        [*gym_walls.sweep(boosted_trees, min_samples_leaf=[100, 1000]), "lstd"],
        tasks=["s-shape"],
        seeds=2 if options.quick else 10,
        tuning_seeds=1 if options.quick else 3,
        episodes=10 if options.quick else 100,
        out=options.out,
    )
    rich.print(terminal_table(table))


if __name__ == "__main__":
    main()
