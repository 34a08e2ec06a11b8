import pandas as pd

from benchmarks.choices.__main__ import main
from benchmarks.choices.alternatives import ABLATION, NETWORKS, OFF_POLICY
from benchmarks.choices.comparison import Comparison


def test_the_quick_version_scores_every_alternative(tmp_path, read_page):
    main(quick=True, out=tmp_path)
    page = read_page(tmp_path / "choices.md")
    for default, *alternatives in (*NETWORKS, *OFF_POLICY, ABLATION):
        assert all(f"\n| {label} |" in page for label in (f"**{default}**", *alternatives))
    assert "no score" not in page and "|  |" not in page


def test_a_cell_is_a_geometric_mean_and_a_lost_run_is_never_averaged_away():
    factors = {"default": 1, "half": 0.5, "thrice": 3, "lost": 0.1}
    runs = pd.DataFrame(
        {"label": label, "seed": seed, "task": task, "relative_msve": factor * error}
        for label, factor in factors.items()
        for task, error in enumerate((0.01, 0.04))
        for seed in range(6)
    ).assign(status="ok")
    runs.loc[runs.index[-1], "status"] = "diverged"
    found = Comparison([factors], {"both": runs, "some": runs[runs["label"] != "thrice"]})
    assert found.table().splitlines()[2:] == [
        "| **default** | 2.00 | 2.00 |",
        "| half | 1.00 ↓ | 1.00 ↓ |",
        "| thrice | 6.00 ↑ |  |",
        "| lost | no score on 1 of 6 seeds | no score on 1 of 6 seeds |",
    ]
    assert found.always_lower() == ["half"]
    assert found.factors() == "0.500 with half and 3.00 with thrice"
    assert found.tally().startswith("significantly lower in 2 of 5 comparisons and higher in 1 (2 ")
