import numpy as np
import pytest

import bayesvessel as bv


def test_each_named_artery_is_bright_where_its_truth_says():
    phantom = bv.head_neck_phantom(1, spacing=1.0)
    assert len(phantom.truth) == 18
    for name, track in phantom.truth.items():
        assert track.course.name == name
        assert np.median(phantom.scan.sample(track.points)) > 230, name
    right, left = (phantom.truth[f"{side} common carotid"].points[-1] for side in ("right", "left"))
    assert right[0] > left[0] + 25
    carotid = phantom.truth["left internal carotid"]
    neck = carotid.radii[carotid.course.holds(bv.Part.NECK)][-1]
    assert carotid.radii.min() / neck == pytest.approx(0.25, abs=0.01)


def test_an_occlusion_leaves_a_stump_and_a_variant_takes_an_artery_away():
    name, options = "right internal carotid", {"variants": ["absent vertebral"], "spacing": 1.5}
    whole, shut = bv.head_neck_phantom(2, **options), bv.head_neck_phantom(2, occlusions=[name], **options)
    assert len(shut.truth) == 17 and shut.truth[name].length < 8
    assert np.median(shut.scan.sample(whole.truth[name].points[30:100])) < 120
    with pytest.raises(bv.InputError, match="no artery 'carotid'"):
        bv.head_neck_phantom(lesions={"carotid": 50})
