"""Who leads, and how much of a lead comes from averaging the weights."""

import pandas as pd

from gym_walls.study.ranking import by_label, errors_by_seed, flags_of
from gym_walls.study.statistics import Ratio
from gym_walls.study.tables import marked, number
from gym_walls.world.layouts.maps import MAPS, SUITE

from ..pages import comparison_cell, direction, grouped
from ..shared_runs import FULL, ratio_between
from .runs import AVERAGED, FORM_NAMES, FORMS, LAST

Errors = dict[str, pd.DataFrame]  # seeds × labels, for each map and for the suite

LIKE_WITH_LIKE = (("td-lambda", "td"), ("td-lambda", "mc"), ("adaptive-td", "mc"))


def errors_by_place(table: pd.DataFrame) -> Errors:
    full = table[table["episode_length"] == FULL]
    on_suite = full[full["task"].isin(SUITE)].groupby(["seed", "label"])["relative_msve"]
    suite = on_suite.agg(lambda layouts: layouts.mean(skipna=False)).unstack()
    return {name: errors_by_seed(full[full["task"] == name]) for name in MAPS} | {
        "the suite": suite
    }


def ratio_table(errors: Errors) -> list[list[str]]:
    pairs = {f"`{name}`: averaged ÷ last": (f[AVERAGED], f[LAST]) for name, f in FORMS.items()}
    for first, second in LIKE_WITH_LIKE:
        for form, word in enumerate(FORM_NAMES):
            pairs[f"`{first}` ÷ `{second}`, both {word}"] = FORMS[first][form], FORMS[second][form]
    return [["Ratio", *errors]] + [
        [title, *map(comparison_cell, _ratios(errors, *pair).values())]
        for title, pair in pairs.items()
    ]


def sentences(errors: Errors, table: pd.DataFrame) -> list[str]:
    flags = {label: flags_of(runs) for label, runs in by_label(table).items()}
    general = [label for label in flags if not any(flags[label].values())]

    def leaders(labels: list[str]) -> str:
        best = {p: str(e[labels].mean(skipna=False).idxmin()) for p, e in errors.items()}
        return grouped({p: marked(f"`{label}`", flags[label]) for p, label in best.items()})

    def factor(first: str, second: str, of: str) -> str:
        ratios = _ratios(errors, first, second)
        means = [ratio.mean for ratio in ratios.values() if ratio] or [float("nan")]
        verdicts = grouped({place: direction(ratio) for place, ratio in ratios.items()})
        return f"{number(min(means))} to {number(max(means))} times {of} ({verdicts})"

    def averaging(name: str) -> str:
        change = factor(FORMS[name][AVERAGED], FORMS[name][LAST], "what it was")
        return f"Averaging the weights, with no other change, makes `{name}`'s MSVE {change}."

    def like_with_like(form: int) -> str:
        gap = factor(FORMS["td-lambda"][form], FORMS["td"][form], "`td`'s")
        return f"With {FORM_NAMES[form]} weights in both, `td-lambda`'s MSVE is {gap}."

    return [
        f"The lowest mean error on full episodes: {leaders(list(flags))}.",
        f"Among those that neither see the layout nor assume the world: {leaders(general)}.",
        *map(averaging, ("td", "mc")),
        *map(like_with_like, (LAST, AVERAGED)),
    ]


def _ratios(errors: Errors, first: str, second: str) -> dict[str, Ratio | None]:
    return {place: ratio_between(found, first, second) for place, found in errors.items()}
