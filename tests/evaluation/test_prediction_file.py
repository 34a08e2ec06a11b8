import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import qmc

from gym_walls.evaluation.prediction_file import (
    MAX_BYTES,
    read_predictions,
    read_return,
    write_states,
)

STATES = np.float32([[204.7286, 285.1391], [57.6638, 284.5948], [124.7326, 126.9979], [-7.25, 0.5]])
VALUES = [15.9869, 0, 1234.5, -0.00025]
HEADER = "x,y,value\n"
BODY = (
    "124.7326,126.9979,1234.5\n204.7286,285.1391,15.9869\n-7.25,0.5,-0.00025\n57.6638,284.5948,0\n"
)
CLEAN = HEADER + BODY
fuzz = settings(max_examples=200, derandomize=True, deadline=None)


def read(path, content, states=STATES):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_predictions(path, states).tolist()


def test_the_stored_file_opens(stored):
    assert read_predictions(stored / "predictions.csv", STATES).tolist() == VALUES


def test_states_out_and_shuffled_values_back_through_pandas(tmp_path):
    states = np.float32(qmc.Halton(2, rng=0).random(3000) * (400, 300))
    write_states(states, tmp_path / "states.csv")
    table = pd.read_csv(tmp_path / "states.csv")
    np.testing.assert_array_equal(table.to_numpy(np.float32), states)
    table["value"] = np.random.default_rng(0).normal(size=len(table))
    for decimals in (9, 1):
        table.sample(frac=1, random_state=0).round({"x": decimals, "y": decimals}).to_csv(
            tmp_path / "values.csv"
        )
        np.testing.assert_array_equal(
            read_predictions(tmp_path / "values.csv", states), table.value
        )


def test_observations_go_beside_the_states_and_may_come_back(tmp_path):
    seen = np.arange(4 * len(STATES), dtype=np.uint8).reshape(-1, 2, 2, 1)
    write_states(STATES, tmp_path / "states.csv", seen)
    table = pd.read_csv(tmp_path / "states.csv")
    assert list(table) == ["x", "y", "obs_0", "obs_1", "obs_2", "obs_3"]
    table.assign(value=table.obs_2).to_csv(tmp_path / "values.csv")
    assert read_predictions(tmp_path / "values.csv", STATES).tolist() == seen[:, 1, 0, 0].tolist()


FORMS = {
    "excel utf-8": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "european": CLEAN.replace(",", ";").replace(".", ","),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "quoted decimal commas": "".join(
        '"' + line.replace(",", '","').replace(".", ",") + '"\n' for line in CLEAN.split()
    ),
    "title in cp1252": ("Résultats (x y value),,\n,,\n" + CLEAN + ",,\n\n").encode("cp1252"),
    "title that names the columns": "Table of x y value for seeds 1 2\n" + CLEAN,
    "r write.csv": '"","x","y","value"\n'
    + "".join(f'"{n}",{row}\n' for n, row in enumerate(BODY.split())),
    "julia writedlm": BODY.replace(",", "\t"),
    "numpy savetxt": "# " + CLEAN.replace(",", " ").replace("1234.5", "1.234500000000000000e+03"),
    "aligned": CLEAN.replace(",", "    ").replace("\n", "  \n  "),
    "typed": " X , Y , Value \n" + BODY.replace(",", ", ").replace("-", "−").rstrip(),
    "reordered": "".join(",".join(line.split(",")[::-1]) + "\n" for line in CLEAN.split()),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "notes": "x,y,value,note\n" + BODY.replace("\n", ',"fine,\nreally"\n'),
    "joined": HEADER + BODY.replace("-7.25", "# second half\n" + HEADER + "-7.25"),
}


@pytest.mark.parametrize("form", FORMS)
def test_files_as_tools_and_people_save_them(form, tmp_path):
    assert read(tmp_path / "values.csv", FORMS[form]) == VALUES


FAULTS = {
    "1 of the 4 .* no row.*57.6638, 284.5948.*line 3": CLEAN.replace("57.6638,284.5948,0\n", ""),
    "lines 5 and 6 are both": CLEAN + "57.6638,284.5948,0\n",
    r"line 4: \(-17.25, 0.5\) is not one of": CLEAN.replace("-7.25", "-17.25"),
    r"line 4: \(1e\+300, 0.5\) is not one of": CLEAN.replace("-7.25", "1e300"),
    r"line 2: \(126.9979, 124.7326\) is not one of": "y,x,value\n" + BODY,
    "line 2: value is 'NA'": CLEAN.replace("1234.5", "NA"),
    "line 2: x is '#N/A'": CLEAN.replace("124.7326", "#N/A"),
    "line 2: value is ''": CLEAN.replace("1234.5", ""),
    "line 2: value is '1e999'": CLEAN.replace("1234.5", "1e999"),
    "line 2: value is '12%'": CLEAN.replace("1234.5", "12%"),
    "line 2: value is '1,234.5'.*thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "'1,234' on line 2 use different marks": CLEAN.replace("1234.5", '"1,234"'),
    "line 2 has 4 cells and the header has 3": CLEAN.replace("1234.5", "1234,5"),
    "line 2 has 5 cells and the header has 4": "x,y,value,seed\n" + BODY.replace("34.5", "34,5,0"),
    "line 3 has 3 cells and the header has 4": "x,y,value,seed\n"
    + BODY.replace("1234.5", "1234,5"),
    "line 6: x is 'Total'": CLEAN + "Total,,1250\n",
    "two columns named 'value'": "x,y,value,Value\n" + BODY.replace("\n", ",1\n"),
    "header that names x, y and value.*'x,y,prediction'": "x,y,prediction\n" + BODY,
    "numbers below a header": HEADER,
    "starts with ''": "",
    "UTF-16": CLEAN.encode("utf-16"),
    "line 2: field larger": HEADER + '1,2,"' + "9" * 200_000,
}


@pytest.mark.parametrize("message", FAULTS)
def test_faults_are_named(message, tmp_path):
    with pytest.raises(ValueError, match=f"values.csv: .*{message}"):
        read(tmp_path / "values.csv", FAULTS[message])


def test_a_state_listed_twice_needs_two_rows(tmp_path):
    states = [[1, 1], [9, 9], [1, 1]]
    assert read(tmp_path / "values.csv", HEADER + "1,1,5\n1,1,6\n9,9,7", states) == [5, 7, 6]
    with pytest.raises(ValueError, match="1 of the 3"):
        read(tmp_path / "values.csv", HEADER + "1,1,5\n9,9,7", states)


def test_a_huge_file_is_refused(tmp_path):
    with (tmp_path / "values.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(ValueError, match="limit of 300 MB"):
        read_predictions(tmp_path / "values.csv", STATES)


@fuzz
@given(st.integers(0, 10**6), st.integers(0, 4), st.sampled_from([0.01, 0.3, 5]))
def test_rounding_never_gives_a_value_to_the_wrong_state(scratch, seed, decimals, spread):
    rng = np.random.default_rng(seed)
    states = np.float32([[0, 0], [400, 300], *rng.normal(100, spread, (4, 2))])
    rows = [f"{x:.{decimals}f},{y:.{decimals}f},{n}\n" for n, (x, y) in enumerate(states)]
    try:
        values = read(scratch, HEADER + "".join(rng.permutation(rows)), states)
    except ValueError as error:
        assert "keep more digits" in str(error)
    else:
        assert values == list(range(6))


@fuzz
@given(st.integers(0, len(CLEAN)), st.integers(0, 3), st.text('01.,;e-"# \t\n\0é', max_size=3))
def test_one_slip_is_refused_or_changes_at_most_one_value(scratch, at, dropped, typed):
    try:
        values = read(scratch, CLEAN[:at] + typed + CLEAN[at + dropped :])
    except ValueError as error:
        assert str(scratch) in str(error)
    else:
        assert np.not_equal(values, VALUES).sum() <= 1


def test_one_state_with_two_actions_keeps_each_actions_value(tmp_path):
    path, states = tmp_path / "q.csv", [[1, 2], [1, 2], [300, 4]]
    path.write_text("action,x,y,value\n8,1,2,80\n0,300,4,5\n7,1,2,70\n")
    assert read_predictions(path, states, [7, 8, 0]).tolist() == [70, 80, 5]
    with pytest.raises(ValueError, match=r"line 2: \(1, 2\) with action 8 is not one of"):
        read_predictions(path, states, [7, 9, 0])
    with pytest.raises(ValueError, match="'action' is for action values"):
        read_predictions(path, states)


def test_several_values_are_read_by_their_names(tmp_path):
    path, states = tmp_path / "psi.csv", [[1, 2], [3, 4]]
    path.write_text("x,y,value_1,value_0\n3,4,6,5\n1,2,8,7\n")
    assert read_predictions(path, states, width=2).tolist() == [[7, 8], [5, 6]]
    with pytest.raises(ValueError, match="value_2"):
        read_predictions(path, states, width=3)
    with pytest.raises(ValueError, match="has a column 'value_1'"):
        read_predictions(path, states, width=1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("12.5\n", 12.5),
        ("Value\r\n−3\r\n", -3),
        ("My value\nhigh;value;low\n3,5;2,5;1\n", (2.5, 1, 3.5)),
        ("value,low\n1,0\n", "value, low and high"),
        ("value\n1\n2\n", "line 3 is a second"),
        ("1,234\n", "header"),
        ("value\n12,5\n", "has 2 cells"),
        ('value\n"1,234"\n', "thousands"),
    ],
)
def test_a_return_is_read_or_its_fault_is_named(tmp_path, text, expected):
    (path := tmp_path / "return.csv").write_text(text, "utf-8")
    if isinstance(expected, str):
        with pytest.raises(ValueError, match=expected):
            read_return(path)
    else:
        assert read_return(path) == expected
