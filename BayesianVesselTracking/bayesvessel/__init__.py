"""Vessel centerlines, reformats, stenosis grades and vascular forests. Points are RAS millimetres.

Names load on first use, so that importing the package imports neither Numba nor VTK.
"""

from importlib import import_module
from typing import Any

from .version import __version__

_PUBLIC_NAMES = {
    "errors": ["Cancelled", "InputError"],
    "model.scan": ["Scan"],
    "model.track": ["Alternative", "StopReason", "Track"],
    "phantom": ["Phantom", "neck_phantom", "tube_scan"],
    "tracking.settings": ["TrackSettings"],
    "tracking.tracker": ["track"],
    "tracking.corrections": ["add_via", "extend", "fit_curve"],
    "tracking.probability": ["tube_labels", "tube_probability"],
    "reformat": ["Frames", "Reformat", "cross_section", "straightened", "stretched"],
    "model.artery": ["Artery"],
    "model.caution": ["Caution", "CautionKind"],
    "model.lumen": ["Lumen"],
    "measures.grading": ["grade_stenosis"],
    "lumen.measure": ["measure_lumen"],
    "pipeline": ["measure_stenosis"],
    "lumen.segments": ["lumen_labels"],
    "measures.shape": ["Shape", "measure_shape"],
    "model.stenosis": ["Finding", "Lesion", "Stenosis"],
    "forest.branches": ["branch_table"],
    "forest.inference": ["infer_forest"],
    "forest.result": ["Forest"],
    "forest.settings": ["ForestSettings"],
    "cohort.run": ["run_cohort"],
    "cohort.saved": ["open_cohort"],
    "io.read.scans": ["read_scan"],
    "io.read.points": ["read_points"],
    "io.bundle": ["save_outputs"],
    "io.dicom_export": ["export_dicom"],
    "io.forest_files": ["load_forest", "save_forest", "write_forest_outputs"],
    "report.vessel": ["write_report"],
    "io.result": ["Result", "load_result", "save_result"],
    "io.surfaces": ["write_surface"],
    "io.volumes": ["write_volume"],
}
_MODULE_OF = {name: module for module, names in _PUBLIC_NAMES.items() for name in names}
__all__ = ["__version__"]
__all__ += sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
