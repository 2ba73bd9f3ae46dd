"""Learning a vessel's `Look` from the scan: roughly from a click, then well from a stretch of the vessel."""

import numpy as np

from ..imaging.voxels import Voxels, values_at
from ..model.arrays import Array
from ..model.polyline import unit
from ..model.scan import Scan
from .rays import AXES, RAYS
from .section import Look, sections_at

_LATTICE = (np.indices((10, 10, 10)).reshape(3, -1).T + 0.5) / 10
_PROFILE = np.linspace(-4, 4, 17)  # across the wall, in units of blur


def in_hounsfield_units(scan: Scan, voxels: Voxels) -> bool:
    """Fat and air are below zero in CT; a magnitude MR image has nothing there."""
    if scan.modality in ("CT", "MR"):
        return scan.modality == "CT"
    return bool(np.quantile(values_at(voxels, scan.to_ras(_LATTICE * (scan.size - 1))), 0.02) < -15)


def first_look(scan: Scan, voxels: Voxels, click: Array, intensity: str) -> Look:
    blur = float(max(1.1 * scan.spacing.min(), 0.5 * scan.spacing.max()))
    lumen = float(np.median(values_at(voxels, click + RAYS * 0.8 * blur)))
    around = values_at(voxels, click + RAYS[:, None] * (blur * np.geomspace(2, 90, 14))[:, None])
    background = float(np.quantile(around, 0.25))
    is_ct = in_hounsfield_units(scan, voxels)
    if is_ct:  # whether air or bone is near, a vessel is told from soft tissue
        background = min(max(background, 0.12 * lumen), 0.25 * lumen)
    steady = bool(is_ct or background > 0.5 * lumen) if intensity == "auto" else intensity == "steady"
    contrast = max(lumen - background, 1e-6 * abs(lumen), 1e-20)
    nearby = click + RAYS[:, None] * (blur * np.array([0.5, 1.5, 6, 12]))[:, None]
    changes = values_at(voxels, nearby) - values_at(voxels, nearby + AXES[:4] * 2 * blur)
    noise = float(np.quantile(abs(changes), 0.3)) / 0.545  # a low quantile, since some pairs straddle an edge
    return Look(lumen, contrast, min(max(noise, 0.03 * contrast), 0.15 * contrast), blur, 4 * blur, steady, steady)


def relit(look: Look, lumen: float) -> Look:
    return look._replace(lumen=lumen, contrast=max(look.contrast + lumen - look.lumen, 0.5 * look.contrast))


def closer_look(voxels: Voxels, look: Look, centres: Array, headings: Array, radii: Array) -> Look:
    """Noise, blur and intensity from sections of the vessel."""
    spokes = unit(np.cross(headings, AXES[::3, None]))
    spokes[1::2] *= -1
    inside = centres + spokes * np.clip(radii - 2.2 * look.blur, 0.2 * radii, 0.6 * radii)[:, None]
    lines = values_at(voxels, inside[:, :, None] + headings[:, None] * look.blur * np.arange(-3, 4, 2)[:, None])
    noise = float(np.median(abs(lines[..., 2:] - lines[..., :-2]))) / 0.954  # the median of |a - b| for unit normals
    look = look._replace(
        noise=min(max(noise, 0.01 * look.contrast), 0.2 * look.contrast),
        blur=_edge_blur(voxels, look, centres, spokes, radii),
    )
    fits = sections_at(voxels, look, centres, headings, radii, 12)
    lost_to_blur = np.exp(-0.5 * (np.maximum(fits.radii / look.blur, 1.5)) ** 2) * look.contrast
    return relit(look, float(np.median(fits.cores + lost_to_blur)))


def _edge_blur(voxels: Voxels, look: Look, centres: Array, spokes: Array, radii: Array) -> float:
    """A step blurred by a Gaussian has its height over its steepest slope equal to sigma times root two pi."""
    reach = np.maximum(radii[:, None] + _PROFILE * look.blur, 0)
    profiles = values_at(voxels, centres[:, None] + spokes[:, :, None] * reach[..., None]).reshape(-1, len(_PROFILE))
    drops, slopes = profiles[:, 0] - profiles[:, -3], -np.diff(profiles).min(axis=1) / (look.blur / 2)
    clear = (drops > 0.5 * look.contrast) & (slopes > 0)
    if not clear.any():
        return look.blur
    blur = float(np.median(drops[clear] / slopes[clear]) / np.sqrt(2 * np.pi))
    return min(max(blur, 0.92 * look.blur), 2.5 * look.blur)
