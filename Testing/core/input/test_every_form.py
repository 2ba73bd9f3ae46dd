"""One phantom, written in each form that we read, lies in the same place and gives the same track."""

import shutil

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import dcmwrite, uid
from pydicom.fileset import FileSet
from scipy.spatial import KDTree

import bayesvessel as bv
from bayesvessel.io.read.scans import read_scan
from bayesvessel.phantom import tube_scan
from dicom_series import assert_same_in_world, encoded, enhanced, rearranged, save, set_pixels, slices

HEIGHTS = np.linspace(-8, 38, 93)
CURVE = np.column_stack([14 + 3 * np.sin(HEIGHTS / 9), -22 + 0.004 * HEIGHTS**2, 60 + HEIGHTS])
CLICK = CURVE[46]
UPRIGHT = np.diag([-0.6, -0.7, 0.8, 1.0])
TILTED = UPRIGHT.copy()
TILTED[1:3, 1] = -0.7 * np.cos(0.3), 0.7 * np.sin(0.3)


def phantom(matrix):
    scan = tube_scan(CURVE, 2.5, matrix, margin=7, noise=8)
    return bv.Scan(np.rint(scan.voxels).astype(np.int16), scan.ijk_to_ras)


def dicom(change=lambda datasets: datasets, **options):
    def write(scan, folder):
        save(change(slices(scan, **options)), folder)
        return folder

    return write


def stored_as(order, flips):
    return lambda scan, folder: dicom()(rearranged(scan, order, flips), folder)


def in_syntax(syntax, **options):
    return dicom(lambda datasets: [encoded(dataset, syntax) for dataset in datasets], **options)


def per_slice_rescale(scan, folder):
    turns = np.arange(len(scan.voxels))
    return dicom(slope=np.where(turns % 3 == 2, 0.25, 1), intercept=-1024 + 7 * turns)(scan, folder)


def twelve_bits_with_overlay(datasets):
    for dataset in datasets:
        set_pixels(dataset, dataset.pixel_array | 0x8000)
        dataset.BitsStored, dataset.HighBit = 12, 11
    return datasets


def nested(scan, folder):
    datasets = slices(scan)
    save(datasets[::2], folder / "Patientin Zoë" / "研究 1", suffix="")
    save(datasets[1::2], folder / "b" / "c", suffix=".1234")
    (folder / "README.TXT").write_text("Burned by the viewer")
    (folder / "b" / "c" / "._0.dcm").write_bytes(bytes(4096))
    return folder


def zipped(scan, folder):
    return shutil.make_archive(folder / "export", "zip", nested(scan, folder / "tree"))


def one_file(scan, folder):
    save(slices(bv.Scan(scan.voxels + 100, scan.ijk_to_ras), number=3), folder, prefix="other")
    return save(slices(scan), folder, suffix=".img")[5]


def dicomdir(scan, folder):
    file_set = FileSet()
    for dataset in slices(scan, StudyDate="20200101", StudyTime="1200", StudyID="1"):
        file_set.add(dataset)
    file_set.write(folder)
    return folder / "DICOMDIR"


def without_preamble(scan, folder):
    for k, dataset in enumerate(slices(scan)):
        del dataset.file_meta
        dcmwrite(folder / f"I{k}", dataset, implicit_vr=True, little_endian=True)
    return folder


def itk(name, dtype=np.int16, compress=False):
    def write(scan, folder):
        lps = np.diag([-1, -1, 1]) @ scan.ijk_to_ras[:3]
        image = sitk.GetImageFromArray(scan.voxels.astype(dtype))
        image.SetSpacing(scan.spacing), image.SetOrigin(lps[:, 3])
        image.SetDirection((lps[:, :3] / scan.spacing).ravel())
        sitk.WriteImage(image, folder / name, compress)
        return folder / name

    return write


def typed_nrrd(space, signs, dtype, fourth_axis=None):
    def write(scan, folder):
        vectors = ["({},{},{})".format(*column * signs) for column in scan.ijk_to_ras[:3].T]
        sizes, directions, kinds = list(map(str, scan.size)), vectors[:3], ["domain"] * 3
        if fourth_axis is not None:
            for fields, value in ((sizes, "1"), (directions, "none"), (kinds, "list")):
                fields.insert(fourth_axis, value)
        header = (
            f"NRRD0004\ntype: {'short' if 'i' in dtype else 'double'}\ndimension: {len(sizes)}\nspace: {space}\n"
            f"sizes: {' '.join(sizes)}\nspace directions: {' '.join(directions)}\nkinds: {' '.join(kinds)}\n"
            f"endian: {'big' if '>' in dtype else 'little'}\nencoding: raw\nspace origin: {vectors[3]}\n\n"
        )
        (folder / "scan.nrrd").write_bytes(header.encode() + scan.voxels.astype(dtype).tobytes())
        return folder / "scan.nrrd"

    return write


def nifti(name="scan.nii.gz", change=lambda image: None, dtype="<i2", kind=nibabel.Nifti1Image, extra=()):
    def write(scan, folder):
        voxels = scan.voxels.T.astype(dtype).reshape(*scan.size, *extra)
        image = kind(voxels, scan.ijk_to_ras, kind.header_class(endianness=dtype[0]), dtype=dtype)
        change(image)
        nibabel.save(image, folder / name)
        return folder / name

    return write


def qform_only(image):
    image.set_qform(image.affine, 1), image.set_sform(None, 0)


def stale_qform(image):
    matrix = image.affine.copy()
    image.set_qform(np.diag([*image.header.get_zooms(), 1]), 1), image.set_sform(matrix, 1)


def registered_sform(image):
    matrix = image.affine.copy()
    image.set_qform(matrix, 1), image.set_sform(np.eye(4), 4)


def in_metres(image):
    matrix = np.diag([1e-3, 1e-3, 1e-3, 1]) @ image.affine
    image.set_qform(matrix, 0), image.set_sform(matrix, 1), image.header.set_xyzt_units("meter")


COMPRESSED = (uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless)
PLAIN = (uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian)
UPRIGHT_FORMS = {
    "dicom": dicom(),
    "feet first": stored_as((0, 1, 2), (0, 2)),
    "prone": stored_as((0, 1, 2), (0, 1)),
    "coronal": stored_as((0, 2, 1), (2,)),
    "sagittal": stored_as((1, 2, 0), (2,)),
    "per-slice rescale": per_slice_rescale,
    "12 bits": dicom(twelve_bits_with_overlay),
    "enhanced": dicom(lambda datasets: [enhanced(datasets[::-1])]),
    "enhanced, compressed": dicom(lambda datasets: [encoded(enhanced(datasets), uid.JPEG2000Lossless)]),
    "twice over": dicom(lambda datasets: datasets + datasets[3:]),
    **{syntax.keyword: in_syntax(syntax) for syntax in COMPRESSED + PLAIN},
    **{f"{syntax.keyword}, signed": in_syntax(syntax, intercept=100) for syntax in COMPRESSED},
    "nested": nested,
    "zip": zipped,
    "enhanced, in a zip": lambda scan, folder: shutil.make_archive(
        folder / "export", "zip", save([enhanced(slices(scan))], folder / "tree")[0].parent
    ),
    "one file": one_file,
    "DICOMDIR": dicomdir,
    "no preamble": without_preamble,
    "nrrd": itk("scan é 図.nrrd", compress=True),
    "nhdr": itk("scan.nhdr", np.float32),
    "mha": itk("scan.mha", np.int64, compress=True),
    "mhd": itk("scan.mhd", np.float64),
    "nifti by ITK": itk("scan.nii"),
    "nrrd in RAS, big-endian": typed_nrrd("right-anterior-superior", (1, 1, 1), ">i2"),
    "nrrd in LAS": typed_nrrd("left-anterior-superior", (-1, 1, 1), "<f8"),
    "nrrd with a last axis of one": typed_nrrd("RAS", (1, 1, 1), "<i2", fourth_axis=3),
    "nrrd with a first axis of one": typed_nrrd("LPS", (-1, -1, 1), "<i2", fourth_axis=0),
    "nifti, big-endian": nifti("SCAN.NII", dtype=">f4"),
    "nifti 2": nifti(kind=nibabel.Nifti2Image),
    "nifti pair": nifti("scan.hdr", kind=nibabel.Nifti1Pair),
    "nifti with a fourth axis": nifti(extra=(1,)),
    "nifti, scaled": nifti(dtype="<f4", change=lambda image: image.set_data_dtype(np.int16)),
    **{f"nifti, {f.__name__}": nifti(change=f) for f in (qform_only, stale_qform, registered_sform, in_metres)},
}
TILTED_FORMS = {
    "tilted dicom": dicom(),
    "tilted nrrd": itk("scan.nrrd"),
    "tilted mha": itk("scan.mha"),
    "skewed nifti": nifti(),
    "skewed nifti with a qform": nifti(change=lambda image: image.set_qform(image.affine, 1, update_affine=False)),
}


@pytest.fixture(scope="module", params=[*UPRIGHT_FORMS, *TILTED_FORMS])
def written(request, tmp_path_factory):
    truth = phantom(TILTED if request.param in TILTED_FORMS else UPRIGHT)
    write = (UPRIGHT_FORMS | TILTED_FORMS)[request.param]
    return read_scan(write(truth, tmp_path_factory.mktemp("form"))), truth


@pytest.fixture(scope="module")
def reference():
    return bv.track(phantom(UPRIGHT), CLICK)


def test_every_voxel_is_in_its_place(written):
    scan, truth = written
    assert scan.voxels.size == truth.voxels.size
    assert scan.voxels.dtype.isnative
    assert_same_in_world(scan, truth)


def assert_same_track(track, reference, within):
    middle = reference.trimmed(5, reference.length - 5).points
    assert len(middle) > 60
    assert KDTree(CURVE).query(middle)[0].max() < 0.6
    assert KDTree(track.points).query(middle)[0].max() < within


def test_the_track_is_the_same(written, reference):
    assert_same_track(bv.track(written[0], CLICK), reference, within=0.45)


def test_the_track_is_the_same_with_slices_missing(tmp_path, reference):
    datasets = slices(phantom(UPRIGHT))
    save([dataset for k, dataset in enumerate(datasets) if k % 7 not in (2, 4, 5)], tmp_path)
    assert_same_track(bv.track(read_scan(tmp_path), CLICK), reference, within=0.5)


def test_a_track_stops_at_a_wide_gap(tmp_path):
    truth = phantom(UPRIGHT)
    heights = truth.to_ras(np.outer(np.arange(len(truth.voxels)), (0, 0, 1)))[:, 2]
    save([dataset for dataset, z in zip(slices(truth), heights, strict=True) if not 82 < z < 90], tmp_path)
    track = bv.track(read_scan(tmp_path), CLICK)
    assert 78 < track.points[:, 2].max() < 83
    assert track.stop_reasons[1] == bv.StopReason.SCAN_GAP
