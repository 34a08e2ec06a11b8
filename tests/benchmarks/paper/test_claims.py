"""Each claim's sign, on made-up results in which the answer is plain."""

from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.paper import findings, thickness
from benchmarks.paper.claims import CLAIMS
from benchmarks.paper.experiments import SCALINGS, THICKNESSES, variant
from gym_walls.world.layouts.maps import MAPS, THIN_MAPS, resolve_layout

SEEDS = 8
MSVE = {"mc": 5, "td": 9, "td-oracle-embedding": 3, "td-successor": 6, "td-proximity": 7}
LEAKAGE = {"mc": 0.2, "td": 0.4, "td-oracle-embedding": 0.1}


class MadeUp:
    """As the paper says or, with ``opposite``, the other way round on every count."""

    gammas = (0.9, 0.97, 0.99)

    def __init__(self, name, opposite):
        layout = resolve_layout(name)
        self.sign = -1 if opposite else 1
        states = np.random.default_rng(0).uniform((0, 0), layout.start_region.bounds[2:], (500, 2))
        self.tasks = {name: SimpleNamespace(layout=layout, states=states, weights=np.ones(500))}
        walls = np.sort([wall.centroid.y for wall in layout.walls])
        paying = [np.searchsorted(walls, zone.center[1]) for zone in layout.zones]
        self.rewarded = np.isin(np.searchsorted(walls, states[:, 1]), paying)
        self.near = np.abs(states[:, 1:] - walls).min(axis=1) < 15
        self.scales = np.linspace(1, 1.5, SEEDS)

    def score(self, label, name, column="msve"):
        if column == "msve":
            return (MSVE[label] * self.scales) ** self.sign
        return self.sign * LEAKAGE[label] * self.scales

    def errors(self, label, name):
        at_walls = self.near if self.sign > 0 else ~self.near
        error = self.sign * np.where(self.rewarded, -2, 2) if label == "td" else at_walls * 1.0
        return np.outer(self.scales, error)

    def leakage_profiles(self, label, name, gamma):
        depths = np.arange(0.0, 90, 10)
        return depths, self.sign * np.outer(self.scales, gamma**depths)


@pytest.mark.parametrize(("opposite", "expected"), [(False, "supported"), (True, "contradicted")])
@pytest.mark.parametrize("name", MAPS + THIN_MAPS)
def test_every_claim_can_hold_and_can_fail(name, opposite, expected):
    results = MadeUp(name, opposite)
    verdicts = {claim.number: claim.verdict(results, name) for claim in CLAIMS}
    assert verdicts.pop("3b") == ("n/a" if opposite else "supported")
    assert verdicts == dict.fromkeys(verdicts, expected)


def test_a_margin_that_changes_sign_from_seed_to_seed_shows_nothing():
    results = MadeUp("s-shape", False)
    results.scales = np.array([1, -1, 2, -2, 1, -1, 3, -2.0])
    assert CLAIMS[1].verdict(results, "s-shape") == "inconclusive"


def test_removing_under_half_of_the_leakage_is_not_most(monkeypatch):
    monkeypatch.setitem(LEAKAGE, "td-oracle-embedding", 0.25)
    claim = next(claim for claim in CLAIMS if claim.number == "3b")
    assert claim.verdict(MadeUp("s-shape", False), "s-shape") == "contradicted"


def test_a_blur_that_mc_shares_is_not_blamed_on_td(monkeypatch):
    monkeypatch.setitem(LEAKAGE, "mc", LEAKAGE["td"])
    verdicts = {c.number: c.verdict(MadeUp("s-shape", False), "s-shape") for c in CLAIMS}
    assert (verdicts["2e"], verdicts["2f"]) == ("supported", "inconclusive")


class Varied(MadeUp):
    """MC's MSVE equals TD's except on ``places``, and nothing else depends on the task."""

    def __init__(self, places):
        super().__init__("two-room", False)
        self.tasks, self.places = defaultdict(lambda task=self.tasks["two-room"]: task), places

    def score(self, label, name, column="msve"):
        alike = (label, column) == ("mc", "msve") and name not in self.places
        return super().score("td" if alike else label, name, column)


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        ([variant(0, scaling) for scaling in SCALINGS], "stronger_thin"),
        ([variant(16, scaling) for scaling in SCALINGS], "weaker_thin"),
        ([variant(wall, "unit") for wall in THICKNESSES], "stronger_unit"),
    ],
)
def test_a_claim_depends_only_on_the_factor_that_moves_it(places, expected):
    found = thickness.dependence(Varied(places))
    assert found == dict.fromkeys(found, "none") | {expected: "1"}


def test_the_summary_counts_the_verdicts_that_apply():
    some = findings.verdicts(Varied(["s-shape"]), MAPS)
    assert some.startswith("Of 36 ") and some.endswith("supported in 34 and contradicted in none")
    opposite = findings.verdicts(MadeUp("s-shape", True), ["s-shape"])
    assert opposite.startswith("Of 11 ") and opposite.endswith("in 0 and contradicted in 11")
