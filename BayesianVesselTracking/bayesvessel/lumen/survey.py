"""A first look along a track: its blood, blur, bone and calcium, and outlines for the fit to start from."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..model import polyline
from ..model.arrays import Array
from ..model.scan import Scan
from .appearance import Appearance, Blur, estimate_blur, estimate_dimming, estimate_levels
from .blooming import glow_of
from .calcium import find_calcium, in_bony_canal, is_ct
from .first_guess import rough_outlines
from .outline import Chain, Outlines
from .planes import Planes
from .view import View

LEAST_CONTRAST_KEPT = 0.75


@dataclass(frozen=True, eq=False)
class Survey:
    view: View
    look: Appearance
    terms: Array
    in_bone: Array
    dimmed: Array  # where an artefact has taken much of the lumen's contrast
    calcium: Scan | None


def survey(view: View, all_planes: Planes, expected: Array) -> Survey | None:
    """None if there is no bright vessel. Every other plane is enough for this."""
    planes, terms, scan = all_planes[::2], expected[::2], view.scan
    chain = Chain(terms, planes.step)
    look = estimate_levels(view, planes, terms, Blur.usual(scan))
    if look is None:
        return None
    in_hu = is_ct(scan, planes, look)
    look = look.walled() if in_hu else look
    terms = rough_outlines(view, planes, look, chain, terms)
    look = estimate_levels(view, planes, terms, estimate_blur(view, planes, Outlines.of(terms), look)) or look

    in_bone, calcium = np.zeros(len(terms), bool), None
    if in_hu:
        look = look.walled()
        in_bone = in_bony_canal(view, planes, terms, look)
        calcium = find_calcium(scan, planes, terms, look, ~in_bone)
        if calcium.voxels.any():
            view = replace(view, glow=glow_of(scan, calcium, look))
    kept = estimate_dimming(replace(view, glow=None), planes, terms, look)
    look = replace(look, blood=look.tissue + kept * (look.blood - look.tissue))
    terms = rough_outlines(view, planes, look, chain, terms)

    blood, terms, in_bone, kept = (
        polyline.interpolate(all_planes.positions, planes.positions, each)
        for each in (look.blood, terms, in_bone, kept)
    )
    return Survey(view, replace(look, blood=blood), terms, in_bone > 0.5, kept < LEAST_CONTRAST_KEPT, calcium)
