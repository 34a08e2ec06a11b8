import pytest

from benchmarks.pages import HIGHER, LOWER, NO_DIFFERENCE, NOT_COMPARED, span, tally


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        ([LOWER, LOWER], "significantly lower on all 2 maps"),
        ([LOWER, NO_DIFFERENCE], "significantly lower on 1 of 2 maps"),
        ([HIGHER, LOWER, HIGHER], "significantly higher on 2 of 3 maps and lower on 1"),
        ([NO_DIFFERENCE] * 3, "not significantly different on any of 3 maps"),
        (
            [LOWER, NOT_COMPARED],
            "significantly lower on 1 of 2 maps (1 not compared, for lost runs)",
        ),
    ],
)
def test_a_tally_says_what_the_outcomes_were(outcomes, expected):
    assert tally(outcomes, "maps", "on") == expected


def test_a_span_gives_one_figure_if_its_ends_read_the_same():
    assert [span([3, 1, 2]), span([2, 2.0001])] == ["1.00 to 3.00", "2.00"]
