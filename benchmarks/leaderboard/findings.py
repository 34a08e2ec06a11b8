"""What the leaderboard shows, in sentences."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from gym_walls.study.scorecard import BETTER, KINDS, OVERALL
from gym_walls.study.tables import marked, number

from ..pages import grouped, span

GENERAL = KINDS[0]


def name(method: Mapping[Any, Any]) -> str:
    return f"`{method['label']}`" + (f" ({method['kind']})" if method["kind"] != GENERAL else "")


def on_tracks(card: pd.DataFrame) -> list[str]:
    """From ``scorecard``'s table."""
    scored = card[card["status"] == "ok"]
    general = scored[scored["kind"] == GENERAL]
    best = general[general["track"] != OVERALL].drop_duplicates("track").set_index("track")
    easiest, hardest = best["score"].idxmin(), best["score"].idxmax()
    sentences = [
        *_overall(general[general["track"] == OVERALL]),
        f"The best general baseline is {_leaders(best['label'])}, and is significantly better than "
        f"all the others on {(best['verdict'] == BETTER).sum()} of the {len(best)}. Its error runs "
        f"from {_percent(best['score'].min())} on {easiest} to {_percent(best['score'].max())} on "
        f"{hardest}.",
    ]
    for kind, words in zip(KINDS[1:], ("assumes the world", "is privileged"), strict=True):
        own = scored[(scored["kind"] == kind) & scored["track"].isin(best.index)]
        leading = own.drop_duplicates("track").set_index("track")
        if len(leading):
            ratios = leading["score"] / best["score"][leading.index]
            sentences.append(
                f"The best baseline that {words} has {span(ratios)} times the best general one's "
                f"error, on the {len(leading)} of {len(best)} tracks where any has a score."
            )
    return sentences


def on_ladder(selection: pd.DataFrame) -> list[str]:
    """From ``policy_selection``'s table, for one set of policies."""
    ranked = selection[selection["status"] == "ok"]
    general = ranked[~ranked["privileged"] & ~ranked["assumes_world"]]

    def described(row: Mapping[Any, Any]) -> str:
        label = marked(f"`{row['label']}`", row)
        return (
            f"{label} ({number(row['error'])} of their range, with a rank correlation of "
            f"{number(row['rank_correlation'], 2)})"
        )

    first, last = general.iloc[[0, -1]].to_dict("records")
    return [
        f"On a ladder of policies, the general baseline with the least error in the returns is "
        f"{described(first)}, and the one with the most is {described(last)}."
    ]


def _overall(ranked: pd.DataFrame) -> list[str]:
    if len(ranked) < 2:
        return []
    first, second = ranked.head(2).to_dict("records")
    return [
        f"Of the {len(ranked)} general baselines with a score on every track, {name(first)} has "
        f"the lowest error: {_percent(first['score'])} of the variance of the true value, "
        f"against {_percent(second['score'])} for {name(second)}."
    ]


def _leaders(labels: pd.Series) -> str:
    if labels.nunique() == 1:
        return f"`{labels.iloc[0]}` on every track"
    return grouped({str(track): f"`{label}`" for track, label in labels.items()})


def _percent(share: float) -> str:
    return f"{number(100 * share)}%"
