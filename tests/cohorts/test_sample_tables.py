import numpy as np
import pandas as pd
import pytest

import tdadask as td
from tdadask.cohorts.metadata import align_to_samples
from tdadask.cohorts.sample_tables import find_missing_labels, read_labels, read_samples
from tdadask.io.tables.columns import is_numeric, read_numbers
from tdadask.io.tables.frames import convert_frame

NAMES = ["007", "NA", "Zoë 2", "t4"]
BODY = "t4,treated\n007,control\nother,control\nNA,treated\nZoë 2,control\n"
CLEAN = "sample,group\n" + BODY
LABELS = ["control", "treated", "control", "treated"]


@pytest.fixture
def write_table(tmp_path):
    def write_table(text):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return tmp_path / "table.csv"

    return write_table


VARIANTS = {
    "clean": CLEAN,
    "no header": BODY,
    "no header, another sample first": "extra,control\n" + BODY,
    "title": "Groups, as of May\n\nmouse,diet\n" + BODY,
    "semicolons": CLEAN.replace(",", ";"),
    "names last": "".join(",".join(line.split(",")[::-1]) + "\n" for line in CLEAN.splitlines()),
    "more columns": "Sample,Group,age\n" + BODY.replace("\n", ",3\n"),
    "row names": '"","diet"\n' + BODY,
    "r write.table": '"diet"\n"' + BODY.replace(",", '" "').replace("\n", '"\n"')[:-1],
    "file names": "file,group\n" + BODY.replace(",", ".nii.gz,").replace("t4", "scans\\T4"),
    "zeros dropped by a spreadsheet": CLEAN.replace("007", "7"),
    "decomposed accents": CLEAN.replace("ë ", "e\N{COMBINING DIAERESIS}\N{NO-BREAK SPACE}"),
    "integers as floats": CLEAN.replace("007", "7.0"),
    "file names and no header": BODY.replace(",", ".png,"),
    "a keyword as a label": "sample,diet\nextra,case\n" + BODY + "more,case\n",
    "a row twice": CLEAN + "t4,treated\n",
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_labels_are_joined_by_name(write_table, variant):
    assert read_labels(write_table(VARIANTS[variant]), NAMES) == LABELS


def test_numbered_samples_are_not_joined_on_row_numbers(write_table):
    table = write_table('"","mouse","diet"\n"1",3,"a"\n"2",1,"b"\n"3",2,"c"\n')
    assert read_labels(table, ["1", "2", "3"]) == ["b", "c", "a"]


@pytest.mark.parametrize("counter", ['""', "No", "id"])
def test_row_numbers_are_not_preferred_if_a_sample_has_no_row(write_table, counter):
    text = f"{counter},sample,diet\n1,3,a\n2,1,b\n3,9,c\n"
    table = read_samples(write_table(text), ["1", "2", "3"], partial=True)
    assert (table["diet"].to_dict(), table.unmatched) == ({"1": "b", "3": "a"}, ["9"])
    with pytest.raises(td.InputError, match="'tag' could each contain the sample names"):
        read_samples(write_table(text.replace("sample", "tag")), ["1", "2", "3"], partial=True)


def test_a_first_row_without_a_value_is_no_header(write_table):
    table = read_samples(write_table("mouse,weight\nother,NA\na,2\nb,3\n"), ["a", "b"])
    assert read_numbers(table, "weight").tolist() == [2, 3]


def test_ambiguous_name_column_raises(write_table):
    with pytest.raises(td.InputError, match="'cage', 'tag' could each contain the sample names"):
        read_labels(write_table("cage,tag,group\n1,3,a\n2,1,b\n3,2,c\n"), ["1", "2", "3"])


def test_a_dataframe_with_names_in_its_index():
    assert read_labels(pd.DataFrame({"diet": LABELS}, index=NAMES), NAMES[::-1]) == LABELS[::-1]


def test_duplicate_stems_need_their_directories(write_table):
    names = ["left/a", "right/a"]
    assert read_labels(write_table("file,side\nright/a.ply,r\nleft/a.ply,l\n"), names) == ["l", "r"]
    with pytest.raises(td.InputError, match="no column contains the sample names"):
        read_labels(write_table("file,side\na.ply,r\n"), names)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("t4", "t5"), "'sample' lacks 't4'"),
        (CLEAN + "t4,control\n", "'t4' is on lines 2 and 7"),
        (CLEAN.replace("t4,treated", "t4,"), "'t4' has no 'group'"),
        (CLEAN.replace("t4,treated", "t4,NA"), "'t4' has no 'group'"),
        (CLEAN.replace("t4,treated", "t4,Treated"), "both 'treated' and 'Treated'"),
        (CLEAN.replace("t4,treated", "t4,treated."), "both 'treated' and 'treated.'"),
        ("sample,sex,diet\n" + BODY.replace(",", ",f,"), "'sex', 'diet'; select one with --group"),
    ],
)
def test_invalid_label_tables_raise(write_table, text, cause):
    with pytest.raises(td.InputError, match=cause):
        read_labels(write_table(text), NAMES)


def test_missing_outcomes_are_nan(write_table):
    path = write_table("patient;months;event\nt4;NA;\n007;1.204,5;1\nNA;2,5\n")
    table = read_samples(path, NAMES, partial=True)
    assert read_samples(path, ["NA"]).unmatched == ["t4", "007"]
    assert list(table.index) == ["007", "NA", "t4"]
    np.testing.assert_array_equal(
        read_numbers(table, "months", missing=True), [1204.5, 2.5, np.nan]
    )
    with pytest.raises(td.InputError, match="sample t4: 'months' is 'NA'"):
        read_numbers(table, "months")


def test_real_labels_name_files_in_directories(data):
    files = sorted((data / "molars").rglob("*.off"))
    genera = read_labels(data / "molars/labels.csv", [file.stem for file in files], "Genus")
    assert genera == [file.parent.name for file in files]


@pytest.mark.parametrize(
    ("names", "index", "expected"),
    [
        (["101", "102"], [102, 101], ["b", "a"]),
        (["0", "1"], [1, 0], ["a", "b"]),
        (["1", "2"], [0, 1], ["a", "b"]),
    ],
)
def test_integer_index_holds_names_unless_they_are_positions(names, index, expected):
    assert align_to_samples("labels", pd.Series(["a", "b"], index), 2, names).tolist() == expected


@pytest.mark.parametrize("marker", ["", "?", "ND", "NA", "n.d.", "NaN", "-", "#N/A", "#REF!"])
def test_missing_labels_follow_one_rule(write_table, marker):
    assert find_missing_labels(["a", marker]).tolist() == [False, True]
    assert not find_missing_labels(["a", marker], keep=[marker]).any()
    with pytest.raises(td.InputError, match="'t4' has no 'group'"):
        read_labels(write_table(CLEAN.replace("t4,treated", f"t4,{marker}")), NAMES)


@pytest.mark.parametrize("groups", [("none", "drug"), ("None", "drug"), ("-", "+")])
def test_none_and_signs_are_labels(write_table, groups):
    text = CLEAN.replace("control", groups[0]).replace("treated", groups[1])
    assert read_labels(write_table(text), NAMES) == [*groups, *groups]


def test_column_that_starts_with_many_missing_values_is_numeric():
    table = convert_frame(pd.DataFrame({"stage": ["NA"] * 150 + ["1", "2", "3"] * 50}))
    assert is_numeric(table, "stage")
