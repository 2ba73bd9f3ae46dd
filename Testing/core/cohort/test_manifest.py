import csv
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesvessel import InputError
from bayesvessel.cohort.cases import FOREST, folder_name
from bayesvessel.cohort.manifest import images_in, read_manifest
from bayesvessel.io.read.spreadsheet import parse_number

CLEAN = "scan,name,r,a,s\np 1.nrrd,Artère,-25.4,0.125,1091.9\np2.nrrd,left ICA,3,4,-5\n"
SEMICOLONS = CLEAN.replace(",", ";")
GERMAN = re.sub(r"(\d)\.(\d)", r"\1,\2", SEMICOLONS)
FORMS = {
    "semicolons": SEMICOLONS,
    "decimal commas": GERMAN,
    "grouped thousands": GERMAN.replace("1091", "1.091"),
    "quoted decimal commas": re.sub(r"(-?\d+,\d+)", r'"\1"', GERMAN).replace(";", ","),
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "byte order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "other headings": CLEAN.replace("scan,name,r,a,s", "SCAN , Vessel,R (mm),Seed_A,s [mm]"),
    "empty rows": CLEAN.replace("\n", "\n,,,,\n\n"),
    "title": "Scan\nCarotids, 2024; all sites\n\n" + GERMAN,
    "Excel's separator line": "sep=;\n" + SEMICOLONS,
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "word processor": CLEAN.replace("-", "\u2212").replace("left ", "left\u00a0"),
    "one seed column": 'scan,name,seed\np 1.nrrd,Artère,"L 25.4, A 0.125, S 1091.9"\np2.nrrd,left ICA,3 4 -5',
}


@pytest.fixture
def read(tmp_path):
    def read(text, *kind):
        (tmp_path / "m.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_manifest(tmp_path / "m.csv", *kind)

    return read


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_cases(read, form):
    cases = read(FORMS[form]).cases
    assert [(case.scan, case.name, case.route) for case in cases] == [
        ("p 1.nrrd", "Artère", {"seed": [-25.4, 0.125, 1091.9]}),
        ("p2.nrrd", "left ICA", {"seed": [3, 4, -5]}),
    ]
    assert [case.key for case in cases] == [case.key for case in read(CLEAN).cases]


def test_all_faults_are_listed_by_the_spreadsheet_s_row(read):
    rows = [
        "Title",
        "",
        "scan,name,r,a,s",
        "a,x,1,2,3",
        "b,x,1,two,3",
        "",
        ",x,1,2,3",
        "c,x,1,5,2,5,3,5",
        "d,x",
        "./a,x,4,5,6",
    ]
    with pytest.raises(InputError) as raised:
        read("\n".join(rows))
    expected = [
        "5: column a: 'two'",
        "7: it names no scan",
        "8: it has more values",
        "9: it has no seed",
        "10: .* row 4",
    ]
    lines = str(raised.value).splitlines()[1:]
    assert all(re.match(f"  Row {words}", line) for words, line in zip(expected, lines, strict=True))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        ("scan,name,r,a,s\n,,,,", "no rows"),
        ("scan,name,x,y,z\na,b,1,2,3", "RAS or LPS"),
        ("scan,r,a\na,1,2", "no column s"),
        ("scan,name,vessel,r,a,s\na,b,c,1,2,3", "'name' more than once"),
        ("scan,r,a,s,seed\na,1,2,3,1 2 3", "Row 2: it has both"),
        ("scan,r,a,s\na,1,2,1e999", "Row 2"),
        ('scan,r,a,s\na,1.5,2,"1,234"', "Row 2: .* decimals or thousands"),
        ('scan,r,a,s,name\na,1,2,3,"left\nb,1,2,3,right\n', "Row 2 .* not closed"),
        ("scan,seed\na,gone.mrk.json", "Row 2: column seed: There is no such file"),
        (CLEAN.encode("cp1252"), 'Row 2 .* "CSV UTF-8"'),
        (b"PK\x03\x04...", "workbook"),
    ],
)
def test_refusals_name_the_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_markups_are_found_from_the_manifest_and_turned_to_ras(read, tmp_path):
    (tmp_path / "seeds").mkdir()
    (tmp_path / "seeds" / "one.fcsv").write_text("# CoordinateSystem = LPS\np,1,2,3")
    (tmp_path / "two.fcsv").write_text("# CoordinateSystem = RAS\np,1,2,3\nq,4,5,6")
    manifest = read("scan,markups,via,end,direction,series,age\nd,seeds\\one.fcsv,two.fcsv,N/A,Up,3.0,71")
    (case,) = manifest.cases
    assert case.route == {"seed": [-1, -2, 3], "via": [[1, 2, 3], [4, 5, 6]], "direction": [0, 0, 1]}
    assert (case.series, manifest.notes) == ("3", ("These columns are not used: age.",))
    with pytest.raises(InputError, match="holds 2 points"):
        read("scan,seed\nd,two.fcsv")


def test_a_case_keeps_its_key_when_its_row_seed_or_labelled_scan_moves(read):
    first = read("case,scan,name,r,a,s\n7,old/a,left,1,2,3\n,b,left,1,2,3").cases
    second = read("case,scan,name,r,a,s\n,b,left,4,5,6\n7,new/a,left,1,2,3").cases
    assert [case.key for case in first] == [case.key for case in second[::-1]]


def test_awkward_names_get_folders_of_their_own(tmp_path):
    names = ["left", "Left", "../left", "/left", "left.", "a/b", "a_b", "..", "CON", "左", "右", "x" * 200, "x" * 199]
    with (tmp_path / "m.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("scan", "name", "seed"), *(("../s", name, "1 2 3") for name in names)])
    cases = read_manifest(tmp_path / "m.csv").cases
    assert [case.name for case in cases] == names
    assert len({case.key.lower() for case in cases}) == len(names)


@given(st.text(), st.text())
def test_any_text_gives_one_plain_folder_name(scan, name):
    assert re.fullmatch(r"[a-z0-9][a-z0-9_-]{9,71}", folder_name((scan, name), [scan, name]))


@given(st.floats(-3000, 3000), st.integers(0, 5), st.sampled_from(".,"))
def test_numbers_come_back_with_either_mark(value, decimals, mark):
    text = f"{value:.{decimals}f}"
    assert parse_number(text.replace(".", mark), {mark}) == float(text)


def test_forests_need_no_seed_and_a_folder_needs_no_manifest(read, tmp_path):
    assert read("image;mask\na.png;a-mask.png", FOREST).cases[0].mask == "a-mask.png"
    with pytest.raises(InputError, match="no image"):
        images_in(tmp_path)
    for name in ("b.PNG", "b.tif", "a.nii.gz", "._b.png", "notes.txt"):
        (tmp_path / name).touch()
    cases = images_in(tmp_path).cases
    assert [case.scan for case in cases] == ["a.nii.gz", "b.PNG", "b.tif"]
    assert len({case.key for case in cases}) == 3
