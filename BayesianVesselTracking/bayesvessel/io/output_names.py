"""What each operation writes, so that a clash with the user's files is found before the work."""

from collections.abc import Collection

VESSEL_FILES = (
    *("result.npz", "summary.json", "report.html", "overview.png", "cpr.png", "stenosis.png"),
    *("centerline.mrk.json", "centerline.vtp", "centerline.csv", "sections.csv", "lumen.stl", "lumen.seg.nrrd"),
    *("tube-probability.nrrd", "tube-labels.nrrd", "tube-labels.ctbl", "cpr-straightened.nrrd", "cpr-stretched.nrrd"),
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


def by_operation(names: Collection[str]) -> dict[str, set[str]]:
    """Which operation wrote which of a folder's files. A DICOM export can lie beside one other."""
    exported = {
        name for name in names if name.endswith(".dcm") and f"{name.partition('/')[0]}/00001.dcm" in DICOM_FILES
    }
    other = "a cohort" if COHORT_INDEX in names else "a forest" if FOREST_FILES[0] in names else "a vessel"
    return {made: files for made, files in {DICOM_EXPORT: exported, other: set(names) - exported}.items() if files}
