"""A second fit, which rests on the first and no longer on the track.

Tracks from different clicks cross a bulb at angles some degrees apart, and a tilted section has another least diameter.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .appearance import Appearance, estimate_levels
from .outline import CENTRE, RADIUS, Chain
from .planes import Planes
from .survey import Survey
from .wall_fit import WallFit, fit_walls


def refit(found: Survey, planes: Planes, first: WallFit) -> tuple[Planes, Appearance, WallFit]:
    """In planes square to the fitted lumen, with the noise that its contours hold."""
    view, look, terms = found.view, found.look, first.terms.copy()
    if levels := estimate_levels(view, planes, terms, look.blur):
        look = replace(look, noise=levels.noise * levels.contrast / look.contrast)
    centres = planes.to_ras(terms[:, CENTRE])
    planes = planes.through(centres)
    terms[:, CENTRE] = np.einsum("nij,nj->ni", planes.axes, centres - planes.origins)
    chain = Chain.about(terms[:, RADIUS], planes.step)
    return planes, look, fit_walls(view, planes, look, chain, terms, is_close=True)
