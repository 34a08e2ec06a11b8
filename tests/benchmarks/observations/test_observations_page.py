import numpy as np
import pandas as pd

from benchmarks.observations.__main__ import main
from benchmarks.observations.experiments import CONDITIONS, CONTROL, EMBEDDINGS, METHODS
from benchmarks.observations.findings import findings
from benchmarks.scale import in_every_stage


def test_the_control_makes_as_many_updates_as_each_two_stage_method():
    def updates(label):
        stages = []
        in_every_stage(METHODS[label], "updates", lambda count: stages.append(count) or count)
        return sum(stages)

    assert {updates(label) for label in EMBEDDINGS} == {updates(CONTROL)}


def test_the_answer_is_against_the_control_and_leaves_out_a_method_that_lost_a_run():
    errors = {"td": 9, CONTROL: 4, "td-successor": 6, "td-proximity": 2, "td-laplacian": 1, "mc": 3}
    table = pd.DataFrame(
        {"label": label, "seed": seed, "msve": error * (1 + seed), "status": "ok", "cause": ""}
        for label, error in errors.items()
        for seed in range(6)
    ).assign(task="map", gamma=0.99, episodes=1, episode_length=1, least_msve=np.nan)
    table.loc[table.index[table["label"] == "td-laplacian"][0], "status"] = "diverged"
    found = findings({CONDITIONS[0]: table})
    assert found["answers"]["position"].startswith(
        "significantly lower in 1 of 3 comparisons and higher in 1 (1 not compared"
    )
    assert list(found["wins"].values()) == [0, 1, 0]
    assert found["ratios"].endswith(
        "**1.50 (1.50 to 1.50)** | **0.500 (0.500 to 0.500)** | not compared |"
    )
    assert "1 diverged" in found["notes"][-1]


def test_every_method_runs_on_every_observation(tmp_path, read_page):
    main(quick=True, out=tmp_path)
    page = read_page(tmp_path / "observations.md")
    assert "not compared" not in page and "runs of" not in page
    for observation in ("rays", "features", "pixels"):
        assert page.count(f"| {observation} |") == 2
