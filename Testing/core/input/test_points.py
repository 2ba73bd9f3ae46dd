import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesvessel import InputError
from bayesvessel.io.read.points import parse_point, points_from, read_points

RAS = [[-12.5, 30, 7], [1, -2, 3]]
COLUMNS = "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n"


def fcsv(system, points, version="5.6"):
    rows = "".join(f'{n},{x},{y},{z},0,0,0,1,1,1,0,"ICA, é",,,2,0\n' for n, (x, y, z) in enumerate(points))
    declared = f"# CoordinateSystem = {system}\n" if system is not None else ""
    return f"# Markups fiducial file version = {version}\n{declared}{COLUMNS}{rows}"


def markups(points, **fields):
    return json.dumps({"markups": [{"type": "Curve", "controlPoints": [{"position": p} for p in points], **fields}]})


LPS = (np.array(RAS) * (-1, -1, 1)).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "-12.5,30,7",
        " -12.5, 30, 7 ",
        "-12.5 30\t7",
        "(-12.5, +30, 7.)",
        "[-1.25e1  30.   7. ]",
        "'-12.5;30;7'",
        "\u221212.5,\u00a030,7,",
        "(L 12.5, A 30.0, S 7.0)",
    ],
)
def test_a_point_as_people_type_it(text):
    assert parse_point(text).tolist() == RAS[0]
    assert points_from(text).tolist() == RAS[:1]


@pytest.mark.parametrize(
    "text",
    ["", "1,2", "1,2,3,4", "1,,2,3", "1,5 2,5", "1,5; 2,5; 3,5", "nan,1,2", "1e99,1,2", "1_0,2,3", "L -1 A 2 S 3"],
)
def test_an_unclear_point_is_refused(text):
    with pytest.raises(InputError, match="point"):
        parse_point(text)


@given(
    st.tuples(*[st.floats(-9e5, 9e5)] * 3), st.sampled_from([",", ", ", " ", ";"]), st.sampled_from(["", "()", "[]"])
)
def test_any_printed_point_reads_back(point, separator, brackets):
    assert tuple(parse_point(brackets[:1] + separator.join(map(repr, point)) + brackets[1:])) == point


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.mrk.json", markups(LPS, coordinateSystem="LPS", coordinateUnits="mm")),
        ("a.mrk.json", markups(RAS, coordinateSystem="RAS")),
        ("a.mrk.json", markups(RAS, CoordinateSystem="ras")),
        ("a.json", "\ufeff" + markups(LPS)),
        ("a.mrk.json", markups((np.array(LPS) * 1000).tolist(), coordinateUnits=["um", "UCUM", "micrometer"])),
        ("a.fcsv", fcsv("LPS", LPS)),
        ("a.fcsv", fcsv("RAS", RAS) + "9,0,0,0,0,0,0,1,1,1,0,unplaced,,,0,0\n"),
        ("A.FCSV", "\ufeff" + fcsv("0", RAS, "4.10").replace("\n", ",,\r\n") + ",,,\r\n"),
        ("a.fcsv", fcsv("1", LPS, "4.10")),
        ("a.fcsv", "# Fiducial List file\n# columns = label,x,y,z,sel,vis\nP,-12.5,30,7,1,1\nQ,1,-2,3,1,1\n"),
    ],
)
def test_markups_old_and_new(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    np.testing.assert_allclose(read_points(tmp_path / name), RAS)
    np.testing.assert_allclose(points_from(str(tmp_path / name)), RAS)


def test_points_that_were_never_placed_are_left_out(tmp_path):
    points = [{"position": "", "positionStatus": "undefined"}, {"position": LPS[0], "positionStatus": "defined"}]
    (tmp_path / "a.json").write_text(json.dumps({"markups": [{"controlPoints": points}]}))
    assert read_points(tmp_path / "a.json").tolist() == RAS[:1]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", markups([]), "no placed point"),
        ("a.json", markups(RAS)[:-5], "not valid JSON"),
        ("a.json", "[" * 100_000, "a.json"),
        ("a.json", '{"points": []}', "not a Slicer markups file"),
        ("a.json", markups([[1, 2]]), "Control point 1"),
        ("a.json", markups([[1, None, 2]]), "Control point 1"),
        ("a.json", markups(RAS, coordinateUnits="in"), "'in'"),
        ("a.json", markups([], controlPoints=[{"position": RAS[0], "positionStatus": "placed"}]), "'placed'"),
        ("a.fcsv", fcsv("2", RAS), "coordinate system '2'"),
        ("a.fcsv", fcsv(None, RAS), "may be LPS or RAS"),
        ("a.fcsv", fcsv("LPS", [[1, "", 2]]), "Line 4"),
        ("a.txt", "1,2,3", "not a markups file"),
    ],
)
def test_bad_markups_name_the_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_bytes(text.encode())
    with pytest.raises(InputError, match=cause):
        read_points(tmp_path / name)


@settings(max_examples=200)
@given(st.sampled_from([".fcsv", ".json", ""]), st.integers(0, 300), st.integers(0, 5), st.text(max_size=5))
def test_edited_text_gives_points_or_a_message(tmp_path_factory, suffix, place, removed, added):
    text = {".fcsv": fcsv("LPS", LPS), ".json": markups(LPS, coordinateSystem="LPS"), "": "(-12.5, 30, 7)"}[suffix]
    place %= len(text)
    source = text = text[:place] + added + text[place + removed :]
    if suffix:
        source = tmp_path_factory.mktemp("edited") / f"a{suffix}"
        source.write_bytes(text.encode())
    try:
        points = points_from(source)
    except InputError as error:
        assert "damaged" not in str(error)  # which would be a library's error that we did not foresee
    else:
        assert points.shape[1] == 3 and np.isfinite(points).all()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "label,l,p,s,defined,selected\nF-1,12.5,-30,7,1,1\nF-2,0,0,0,0,1\n"),
        ("a.tsv", "label\tr\ta\ts\tdefined\nF-1\t-12.5\t30\t7\t1\n"),
        ("a.csv", "Label;R;A;S\nF-1;-12,5;30;7\n"),
    ],
)
def test_slicers_control_point_table(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert read_points(tmp_path / name).tolist() == [[-12.5, 30, 7]]


def test_a_table_that_names_no_system_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("label,r,p,s\nF-1,1,2,3\n")
    with pytest.raises(InputError, match="r, a, s or the columns l, p, s"):
        read_points(tmp_path / "a.csv")
