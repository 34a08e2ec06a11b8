import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import gmean

from benchmarks.paper import __main__ as command
from benchmarks.paper.experiments import ALL_MAPS, VARIED_METHODS, variant
from benchmarks.paper.results import Results


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("paper")


@pytest.fixture(scope="module")
def inputs(root):
    """The studies and exhibits from which the quick command wrote its page."""
    given = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(command, "Results", lambda *parts: given.extend(parts) or Results(*parts))
        command.main(quick=True, out=root)
    return given


def test_the_first_claim_is_the_ratio_in_the_stored_table(root, inputs, read_page):
    text = read_page(root / "paper.md")
    verdicts, measures = (line for line in text.splitlines() if line.startswith("| 1."))
    table = inputs[0][0].table.query("episode_length == 2000")
    means = table.groupby(["label", "task"]).msve.agg(gmean)
    shown = [float(number) for number in re.findall(r"\| (\S+) \(", measures)]
    np.testing.assert_allclose(shown, (means["td"] / means["mc"])[list(ALL_MAPS)], rtol=6e-3)
    assert verdicts.count("inconclusive") == 6  # two seeds can show nothing


def test_the_long_run_passes_through_plain_td(inputs):
    results = Results(*inputs)
    first = results.curves("td-long", "u-shape")[results.updates]
    np.testing.assert_allclose(first, results.score("td", "u-shape"), rtol=1e-5)


def test_the_variants_differ_in_the_wall_and_in_the_scaling(inputs):
    unit = inputs[0][2]
    assert [task.layout.walls[0].area / 400 for task in unit.tasks.values()] == [0, 1, 4, 16]
    results = Results(*inputs)
    for label in VARIED_METHODS:
        standard, scaled = (results.score(label, variant(1, s)) for s in ("standard", "unit"))
        assert (standard != scaled).all()


@pytest.mark.parametrize("name", ["two-room", "two-room-thin"])
def test_tds_fixed_point_leaks_only_where_tiles_straddle_the_wall(inputs, name):
    straddling, aligned = inputs[1][f"{name}/fixed points"]
    assert straddling[1] > 3 * straddling[0]
    assert aligned[1] < straddling[1] / 3


def test_a_lost_run_stops_the_page(inputs):
    (first, *others), exhibits = inputs
    table = first.table.copy()
    table.loc[0, ["status", "cause"]] = "diverged", "too large"
    with pytest.raises(ValueError, match="too large"):
        Results([replace(first, table=table), *others], exhibits)
