"""What each operation writes, so that a clash with the user's files is found before the work."""

from collections.abc import Collection

VESSEL_FILES = (
    *("result.npz", "summary.json", "report.html", "overview.png", "cpr.png", "stenosis.png"),
    *("centerline.mrk.json", "centerline.vtp", "centerline.csv", "sections.csv", "lumen.stl", "lumen.seg.nrrd"),
    *("tube-probability.nrrd", "tube-labels.nrrd", "tube-labels.ctbl", "cpr-straightened.nrrd", "cpr-stretched.nrrd"),
)
ARTERIES_FILES = (
    *("arteries.npz", "report.html", "impression.txt", "arteries.png", "arteries.csv", "segments.csv"),
    *("arteries.seg.nrrd", "centerlines.vtp"),
)
FOREST_FILES = (
    *("forest.npz", "forest.swc", "forest.vtp", "branches.csv"),
    *("probability.nrrd", "labels.nrrd", "summary.json", "overlay.png"),
)
DICOM_FILES = ("straightened/00001.dcm", "stretched/00001.dcm", "sections/00001.dcm")  # the first of each series
COHORT_INDEX = ".bayesvessel-cohort.json"
DICOM_EXPORT = "a DICOM export"


def vessel_files(dicom: bool) -> tuple[str, ...]:
    return (*VESSEL_FILES, *(f"dicom/{name}" for name in DICOM_FILES if dicom))


def arteries_files(dicom: bool, surface: bool = False) -> tuple[str, ...]:
    exported = (f"dicom/{name}/00001.dcm" for name in ("report", "segmentation", "key-images") if dicom)
    return (*ARTERIES_FILES, *exported, *("surface.vtp", "surface.json") * surface)


def by_operation(names: Collection[str]) -> dict[str, set[str]]:
    """Which operation wrote which of a folder's files. A DICOM export can lie beside one other."""
    exported = {
        name for name in names if name.endswith(".dcm") and f"{name.partition('/')[0]}/00001.dcm" in DICOM_FILES
    }
    marks = {COHORT_INDEX: "a cohort", FOREST_FILES[0]: "a forest", ARTERIES_FILES[0]: "all arteries"}
    other = next((made for mark, made in marks.items() if mark in names), "a vessel")
    return {made: files for made, files in {DICOM_EXPORT: exported, other: set(names) - exported}.items() if files}
