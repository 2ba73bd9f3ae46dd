"""From labels to arteries, on graphs small enough to know the answer."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesvessel import Part
from bayesvessel.anatomy.bridges import with_bridges
from bayesvessel.anatomy.labels import Labels
from bayesvessel.anatomy.routes import CAROTID, Route, routes_of, short_of_specks, spliced, without_rivals
from bayesvessel.model import polyline
from bayesvessel.tracking.graph import Graph
from bayesvessel.tracking.observation import OBSERVATION


def drawn(*vessels):
    """Each vessel is its corners, downstream, and the probability of each part along it. Equal points are one node."""
    numbers, pairs, parts, tangents = {}, [], [], {}
    for corners, shares in vessels:
        legs = [polyline.resample(np.array(leg, float), 1.0) for leg in pairwise(corners)]
        points = np.concatenate([legs[0][:1], *(leg[1:] for leg in legs)])
        nodes = [numbers.setdefault(tuple(point.round(3)), len(numbers)) for point in points]
        tangents = dict(zip(nodes, polyline.tangents(points), strict=True)) | tangents
        row = np.bincount(list(shares), list(shares.values()), len(Part))
        row[Part.UNNAMED] += 1 - row.sum()
        pairs += pairwise(nodes)
        parts += [row] * 2 * (len(nodes) - 1)
    nodes = np.zeros(len(numbers), OBSERVATION)
    nodes["centre"], nodes["radius"], nodes["tangent"] = list(numbers), 2.0, [tangents[n] for n in range(len(nodes))]
    graph = Graph.of(nodes, np.ones(len(nodes)), pairs)
    return graph, Labels(np.array(parts), np.resize([0.99, 0.01], len(parts)), np.zeros(len(parts)))


def ends_of(*vessels):
    graph, labels = drawn(*vessels)
    routes = without_rivals(routes_of(graph, labels, np.zeros(len(graph.heads), bool), len(graph.heads)), graph.points)
    return [(route.family, *map(tuple, graph.points[route.nodes[[0, -1]]].round().tolist())) for route in routes]


def test_a_carotid_takes_the_less_likely_way_if_that_leads_to_its_branches():
    found = ends_of(
        ([(0, 0, 0), (0, 0, 30)], {Part.CAVERNOUS: 0.95}),
        ([(0, 0, 30), (0, 12, 30)], {Part.SUPRACLINOID: 0.7}),
        ([(0, 0, 30), (0, 0, 42)], {Part.SUPRACLINOID: 0.25}),
        ([(0, 0, 42), (20, 0, 42)], {Part.MIDDLE_CEREBRAL: 0.9}),
        ([(0, 0, 42), (-14, 0, 42)], {Part.ANTERIOR_CEREBRAL: 0.9}),
    )
    assert found[:3] == [
        (CAROTID, (0, 0, 0), (0, 0, 42)),
        ("middle cerebral", (0, 0, 42), (20, 0, 42)),
        ("anterior cerebral", (0, 0, 42), (-14, 0, 42)),
    ]


def test_the_basilar_starts_where_the_vertebrals_meet_though_its_label_starts_late():
    found = ends_of(
        ([(-20, 0, -20), (0, 0, 0)], {Part.V4: 0.95}),
        ([(15, 0, -15), (0, 0, 0)], {Part.V4: 0.95}),
        ([(0, 0, 0), (0, 0, 9)], {Part.V4: 0.8, Part.BASILAR: 0.2}),
        ([(0, 0, 9), (0, 0, 30)], {Part.BASILAR: 0.95}),
    )
    assert ("basilar", (0, 0, 0), (0, 0, 30)) in found
    assert [last for family, _, last in found if family == "vertebral"] == [(0, 0, 0)] * 2


@pytest.mark.parametrize(("apart", "count"), [(8, 1), (45, 2)])
def test_a_lesser_twin_is_dropped_beside_an_artery_but_not_across_the_neck(apart, count):
    found = ends_of(([(0, 0, 0), (0, 0, 60)], {Part.NECK: 0.95}), ([(apart, 0, 10), (apart, 0, 50)], {Part.NECK: 0.95}))
    assert found == [(CAROTID, (0, 0, 0), (0, 0, 60)), (CAROTID, (apart, 0, 10), (apart, 0, 50))][:count]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(6, 20), st.integers(6, 20))
def test_a_coil_whose_limbs_cross_is_followed_round_once(width, height):
    loop = [(0, 0, 0), (0, 0, 20), (0, 0, 20 + height), (width, 0, 20 + height), (width, 0, 20), (0, 0, 20)]
    graph, labels = drawn(([*loop, (-20, 0, 20)], {Part.NECK: 0.95}))
    (route,) = routes_of(graph, labels, np.zeros(len(graph.heads), bool), len(graph.heads))
    assert polyline.arc_length(graph.points[route.nodes])[-1] == pytest.approx(40 + 2 * (width + height))


@pytest.mark.parametrize(
    ("start", "bridges"), [((0, 0, 42), [[(0, 0, 30), (0, 0, 42)]]), ((0, 0, 70), []), ((16, 0, 5), [])]
)
def test_a_bridge_joins_an_end_to_what_lies_just_ahead(start, bridges):
    graph, _ = drawn(([(0, 0, 0), (0, 0, 30)], {}), ([start, np.add(start, (0, 0, 20))], {}))
    bridged = with_bridges(graph, np.zeros(len(graph.nodes), bool))
    assert np.array_equal(bridged.heads[: len(graph.heads)], graph.heads)
    found = graph.points[bridged.tails[len(graph.heads) :]].reshape(-1, 2, 3).tolist()
    assert [sorted(map(tuple, pair)) for pair in found] == bridges


def routes(*vessels, bridges=0):
    """The last `bridges` edges that were drawn count as bridges."""
    graph, labels = drawn(*vessels)
    return graph, routes_of(graph, labels, np.zeros(len(graph.heads), bool), len(graph.heads) - 2 * bridges)


@pytest.mark.parametrize(("share", "bridges"), [(0.55, 0), (0.95, 30)])
def test_a_detour_that_is_doubtful_or_unseen_does_not_pay_for_being_long(share, bridges):
    detour = [(0, 0, 20), (9, 0, 32), (0, 0, 44)]
    graph, found = routes(([(0, 0, 0), (0, 0, 60)], {Part.V2: 0.9}), (detour, {Part.V2: share}), bridges=bridges)
    assert not graph.points[found[0].nodes, 0].any()


def test_parts_keep_their_order_through_a_stretch_with_a_wrong_label():
    heights, parts = (0, 20, 30, 36, 60, 80), (Part.BULB, Part.NECK, Part.CAVERNOUS, Part.NECK, Part.PETROUS)
    legs = ([(0, 0, low), (0, 0, high)] for low, high in pairwise(heights))
    _, (route,) = routes(*((leg, {part: 0.95}) for leg, part in zip(legs, parts, strict=True)))
    assert route.parts[1:].tolist() == [Part.BULB] * 20 + [Part.NECK] * 40 + [Part.PETROUS] * 20


def test_the_short_stump_of_a_middle_cerebral_is_kept():
    found = ends_of(
        ([(0, 0, 0), (0, 0, 30)], {Part.SUPRACLINOID: 0.95}),
        ([(0, 0, 30), (-14, 0, 30)], {Part.ANTERIOR_CEREBRAL: 0.9}),
        ([(0, 0, 30), (2, 0, 30)], {Part.MIDDLE_CEREBRAL: 0.9}),
    )
    assert ("middle cerebral", (0, 0, 30), (2, 0, 30)) in found


@pytest.mark.parametrize(
    ("lower", "upper", "gap", "is_open", "count"),
    [
        (Part.V1, Part.V2, 20, True, 1),
        (Part.V1, Part.V2, 20, False, 2),
        (Part.V1, Part.V2, 45, True, 2),
        (Part.V4, Part.V1, 20, True, 2),
        (Part.BULB, Part.PETROUS, 20, True, 1),
        (Part.BULB, Part.NECK, 20, True, 2),  # it may be the external
    ],
)
def test_two_stretches_are_one_artery_if_they_follow_each_other_across_no_clot(lower, upper, gap, is_open, count):
    graph, found = routes(([(0, 0, -40), (0, 0, 0)], {lower: 0.9}), ([(0, 0, gap), (0, 0, 90)], {upper: 0.9}))
    joined = spliced(found, graph.points, lambda ends, part: is_open)
    assert len(joined) == count and sum(len(route.nodes) for route in joined) == len(graph.nodes)
    assert all((np.diff(graph.points[route.nodes, 2]) > 0).all() for route in joined)


def test_a_carotid_that_fills_again_in_the_neck_is_one_artery_across_a_long_plaque():
    graph, found = routes(
        ([(0, 0, -40), (0, 0, 0)], {Part.BULB: 0.9}),
        ([(0, 0, 40), (0, 0, 70)], {Part.NECK: 0.9}),
        ([(0, 0, 70), (0, 0, 90)], {Part.PETROUS: 0.9}),
    )
    assert len(found) == 2 and len(spliced(found, graph.points, lambda ends, part: True)) == 1


@pytest.mark.parametrize(("beyond", "last"), [(8, 0), (30, 0), (45, 50)])
def test_a_stump_is_not_led_on_into_a_speck_of_its_plaque(beyond, last):
    graph, _ = drawn(([(0, 0, -60), (0, 0, 0)], {Part.BULB: 1}), ([(0, 0, 5), (0, 0, 5 + beyond)], {Part.BULB: 1}))
    nodes = np.argsort(graph.points[:, 2])
    route = short_of_specks(Route(CAROTID, nodes, np.full(len(nodes), Part.BULB), 50, 1, 0), graph)
    assert graph.points[route.nodes[-1], 2] == pytest.approx(last) and len(route.parts) == len(route.nodes)


def test_a_streak_beside_the_bulb_is_not_spliced_in_before_the_common_carotid():
    graph, found = routes(
        ([(0, 0, -30), (0, 0, 0)], {Part.COMMON_CAROTID: 0.95}),
        ([(0, 0, 0), (0, 0, 60)], {Part.NECK: 0.95}),
        ([(0, 0, 60), (0, 0, 80)], {Part.PETROUS: 0.95}),
        ([(4, 0, -4), (4, 0, 8)], {Part.BULB: 0.95}),
    )
    assert len(found) == 2 and spliced(found, graph.points, lambda ends, part: True) == found


@pytest.mark.parametrize(("in_skull", "last", "count"), [(30, 60, 1), (80, 140, 2)])
def test_a_siphon_that_is_far_too_short_is_none(in_skull, last, count):
    top = (0, 0, 60 + in_skull)
    found = ends_of(
        ([(0, 0, -30), (0, 0, 0)], {Part.COMMON_CAROTID: 0.95}),
        ([(0, 0, 0), (0, 0, 60)], {Part.NECK: 0.95}),
        ([(0, 0, 60), top], {Part.SUPRACLINOID: 0.95}),
        ([top, np.add(top, (20, 0, 0))], {Part.MIDDLE_CEREBRAL: 0.95}),
    )
    assert found[0] == (CAROTID, (0, 0, -30), (0, 0, last)) and len(found) == count
