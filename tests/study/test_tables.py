import io
import re

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from gym_walls.study.escaping import escape_latex, file_stem
from gym_walls.study.ranking import paired_differences
from gym_walls.study.tables import latex_table, markdown_table, number, summary, terminal_table

ODD = r"[/red]<b>a_b</b> | *$x^$* `c` &amp; \d :smile:"


def runs(label, errors, *, task="s-shape", lost="diverged", privileged=False):
    """Rows of a results table; an error of None is a lost run."""
    return pd.DataFrame(
        {
            "task": task,
            "gamma": 0.99,
            "episodes": 100,
            "episode_length": 2000,
            "label": label,
            "seed": seed,
            "msve": np.nan if error is None else error,
            "privileged": privileged,
            "status": lost if error is None else "ok",
            "cause": f"why it {lost}" if error is None else "",
        }
        for seed, error in enumerate(errors)
    )


def in_terminal(table, width=200):
    console = Console(file=io.StringIO(), width=width)
    console.print(terminal_table(table))
    return console.file.getvalue()


@pytest.fixture
def table():
    parts = [
        runs("td", [20, 21, 22, 23, 24, 25, 26, 39]),
        runs("mc", [10, 11, 12, 13, 14, 15, 16, 21], privileged=True),
        runs("fragile", [1, 2, 3, None, 1, 2, 3, None]),
        runs("picky", [None] * 8, lost="unsupported"),
        runs("broken", [None] * 8, lost="failed"),
    ]
    return pd.concat(parts, ignore_index=True)


def test_a_method_that_lost_runs_cannot_win(table):
    ranking = summary(table)
    assert list(ranking["label"]) == ["mc", "td", "fragile", "picky", "broken"]
    assert list(ranking["rank"].fillna(0)) == [1, 2, 0, 0, 0]
    assert list(ranking["mean"][:3]) == [14, 25, 2]
    assert list(ranking["median"][:3]) == [13.5, 23.5, 2]
    assert list(ranking["ok"]) == [8, 8, 6, 0, 0]
    assert list(ranking["divergence_rate"]) == [0, 0, 0.25, 0, 0]
    assert ranking["causes"].iloc[-1] == "why it failed"


def test_tasks_and_data_sizes_are_never_pooled():
    small = runs("td", [5, 7]).assign(episode_length=250)
    table = pd.concat([runs("td", [1, 3]), small, runs("td", [10, 30], task="u-shape")])
    assert list(summary(table)["mean"]) == [2, 6, 20]
    assert "100 × 250" in in_terminal(table)


def test_a_seed_cannot_count_twice(table):
    with pytest.raises(ValueError, match="seed 0 of 'td'"):
        summary(pd.concat([table, table]))


@pytest.mark.parametrize("render", [in_terminal, markdown_table, latex_table])
def test_every_format_shows_lost_runs_their_causes_and_privilege(table, render):
    text = " ".join(render(table).replace(r"\%", "%").replace(r"$\dagger$", "†").split())
    for expected in ["mc (privileged)", "2.00†", "6 ok, 2 diverged (25%)", "8 unsupported"]:
        assert expected in text
    for status in ("diverged", "unsupported", "failed"):
        assert f"{status}: why it {status}" in text


def test_the_baselines_fit_a_terminal_of_80_columns():
    table = runs("td-oracle-embedding", [10.5, 20.5, 130.5], privileged=True).assign(leakage=-0.01)
    assert re.search(r"td-oracle-embedding \(privileged\) .* 3 ok", in_terminal(table, width=80))


def test_differences_pair_by_seed_and_say_what_is_missing(table):
    pairs = paired_differences(table.sample(frac=1, random_state=0)).set_index(["first", "second"])
    assert pairs.loc[("mc", "td"), "mean"] == -11
    assert pairs.loc[("mc", "td"), "high"] < -7
    assert pairs.loc[("mc", "td"), "verdict"] == "mc is better"
    assert "6 of 8 seeds" in pairs.loc[("mc", "fragile"), "verdict"]
    assert pairs.loc[("mc", "broken"), "verdict"] == "no seed that both finished"


def test_a_large_sweep_is_compared_with_the_best_and_with_neighbours():
    table = pd.concat([runs(f"m{index}", [index]) for index in range(20)])
    assert len(paired_differences(table)) == 19 + 18


def test_labels_stay_text_in_a_terminal():
    text = in_terminal(runs(ODD + "\x1b[2J", [1, None], task=ODD), width=250)
    assert text.count(ODD) == 3
    assert "\x1b" not in text


def test_labels_stay_text_in_markdown():
    tokens = MarkdownIt("js-default").parse(markdown_table(runs(ODD, [1, 2], task="two\nlines")))
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in cells for child in children} == {"text"}
    assert {ODD, "two lines"} <= {"".join(child.content for child in cell) for cell in cells}


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("a_b & 5% #1 $", r"a\_b \& 5\% \#1 \$"),
        ("[1]*--", "{[}1{]}{*}-{}-"),
        ("TD(λ) Δ^2", r"TD($\lambda$) $\Delta$\textasciicircum{}2"),
        ("two\n\nlines", "two  lines"),
    ],
)
def test_labels_stay_text_in_latex(label, expected):
    assert escape_latex(label) == expected
    assert f"& {expected} &" in latex_table(runs(label, [1, 2]))


def test_file_names_are_plain():
    assert file_stem("../My Map: 1/2") == "my-map-1-2"


def test_numbers_keep_three_figures():
    values = [0, 0.00001234, 0.01234, 2, -12.34, 99.97, 1234.4, 1.234e7, np.nan]
    expected = ["0", "1.23e-05", "0.0123", "2.00", "-12.3", "100", "1234", "1.23e+07", "–"]
    assert [number(value) for value in values] == expected
