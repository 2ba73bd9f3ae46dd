"""Writes a scan as DICOM, in the ways that scanners and archives do. It shares no code with the reader."""

from pathlib import Path

import numpy as np
from pydicom import Dataset, FileMetaDataset, dcmwrite, encaps, uid

from bayesvessel import Scan

STUDY = "2.25.1001"
PATIENT = "Müller^Zoë"


def blocks(shape=(12, 10, 8), matrix=None, seed=0):
    """A small scan in which no two voxels are likely to agree, on a grid without symmetry."""
    if matrix is None:
        matrix = [[-0.5, 0, 0, 20], [0, -0.75, 0, -30], [0, 0, 1.0, 100], [0, 0, 0, 1]]
    return Scan(np.random.default_rng(seed).integers(-1000, 2000, shape).astype(np.int16), matrix)


def assert_same_in_world(scan, truth, levels=None, atol=0.05):
    """Every voxel of the truth, or of these slices of it, has its value at its world position."""
    levels = np.arange(len(truth.voxels)) if levels is None else np.asarray(levels)
    k, j, i = np.meshgrid(levels, *map(np.arange, truth.voxels.shape[1:]), indexing="ij")
    ijk = scan.to_ijk(truth.to_ras(np.stack([i, j, k], axis=-1)))
    nearest = np.rint(ijk).astype(int)
    np.testing.assert_allclose(ijk, nearest, atol=0.01)
    assert nearest.min() >= 0
    np.testing.assert_allclose(scan.voxels[tuple(nearest.T[::-1])].T, truth.voxels[levels], atol=atol)


def rearranged(scan, order=(0, 1, 2), flips=()):
    """The same voxels in the same places, stored with the axes i, j, k flipped and then permuted."""
    voxels, matrix = scan.voxels.T, scan.ijk_to_ras.copy()
    for axis in flips:
        matrix[:, 3] += matrix[:, axis] * (voxels.shape[axis] - 1)
        matrix[:, axis] *= -1
        voxels = np.flip(voxels, axis)
    return Scan(voxels.transpose(order).T, matrix[:, [*order, 3]])


def decimals(values):
    return [f"{value:.9g}" for value in np.ravel(values)]


def slices(scan, number=2, slope=1.0, intercept=-1024.0, **attributes):
    """One CT dataset for each slice. `slope` and `intercept` may have a value for each."""
    lps = np.diag([-1, -1, 1, 1]) @ scan.ijk_to_ras
    series, datasets = uid.generate_uid(), []
    slopes, intercepts = (np.broadcast_to(value, len(scan.voxels)) for value in (slope, intercept))
    for k, values in enumerate(scan.voxels):
        dataset = Dataset()
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        dataset.SpecificCharacterSet, dataset.PatientName, dataset.PatientID = "ISO_IR 100", PATIENT, "ID-4711"
        dataset.SOPClassUID, dataset.SOPInstanceUID, dataset.Modality = uid.CTImageStorage, uid.generate_uid(), "CT"
        dataset.StudyInstanceUID, dataset.SeriesInstanceUID, dataset.FrameOfReferenceUID = STUDY, series, "2.25.1002"
        dataset.SeriesNumber, dataset.InstanceNumber = number, k + 1
        dataset.ImageType = ["ORIGINAL", "PRIMARY", "AXIAL"]
        dataset.ImagePositionPatient = decimals(lps[:3, 3] + k * lps[:3, 2])
        dataset.ImageOrientationPatient = decimals((lps[:3, :2] / scan.spacing[:2]).T)
        dataset.PixelSpacing = decimals(scan.spacing[1::-1])
        dataset.SliceThickness, dataset.RescaleSlope, dataset.RescaleIntercept = decimals(
            [scan.spacing[2], slopes[k], intercepts[k]]
        )
        set_pixels(dataset, np.rint((values - float(intercepts[k])) / slopes[k]))
        dataset.update(attributes)
        datasets.append(dataset)
    return datasets


def set_pixels(dataset, stored):
    stored = np.asarray(stored)
    dataset.SamplesPerPixel, dataset.PhotometricInterpretation = 1, "MONOCHROME2"
    dataset.Rows, dataset.Columns = stored.shape[-2:]
    dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit = 16, 16, 15
    dataset.PixelRepresentation = int(stored.min() < 0)
    dataset.add_new("PixelData", "OW", stored.astype("<i2" if stored.min() < 0 else "<u2").tobytes())


def enhanced(datasets):
    """The slices as one Enhanced CT file."""
    whole = Dataset()
    whole.file_meta = datasets[0].file_meta
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID", "SeriesNumber", "Modality"):
        whole[keyword] = datasets[0][keyword]
    whole.SOPClassUID, whole.SOPInstanceUID = uid.EnhancedCTImageStorage, uid.generate_uid()
    whole.NumberOfFrames = len(datasets)
    shared = {"PlaneOrientationSequence": ["ImageOrientationPatient"], "PixelMeasuresSequence": ["PixelSpacing"]}
    own = {
        "PlanePositionSequence": ["ImagePositionPatient"],
        "PixelValueTransformationSequence": ["RescaleSlope", "RescaleIntercept"],
        "FrameContentSequence": ["TemporalPositionIndex"],
    }
    whole.SharedFunctionalGroupsSequence = [_functional_group(datasets[0], shared)]
    whole.PerFrameFunctionalGroupsSequence = [_functional_group(dataset, own) for dataset in datasets]
    set_pixels(whole, [dataset.pixel_array for dataset in datasets])
    return whole


def _functional_group(dataset, macros):
    group = Dataset()
    for macro, keywords in macros.items():
        item = Dataset()
        item.update({keyword: dataset.get(keyword) for keyword in keywords if keyword in dataset})
        setattr(group, macro, [item])
    return group


def encoded(dataset, syntax):
    """The dataset in another transfer syntax, by encoders that the reader does not use."""
    import imagecodecs

    encoders = {
        uid.JPEGLosslessSV1: lambda frame: imagecodecs.jpeg8_encode(frame.view("u2"), lossless=True, bitspersample=16),
        uid.JPEGLSLossless: lambda frame: imagecodecs.jpegls_encode(frame.view("u2")),
        uid.JPEG2000Lossless: lambda frame: imagecodecs.jpeg2k_encode(frame, codecformat="j2k", reversible=True),
    }
    frames = dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns)
    if syntax == uid.RLELossless:
        dataset.compress(syntax, encoding_plugin="pydicom")
    elif syntax in encoders:
        dataset.add_new("PixelData", "OB", encaps.encapsulate([encoders[syntax](frame) for frame in frames]))
    elif syntax == uid.ExplicitVRBigEndian:
        dataset.PixelData = frames.byteswap().tobytes()
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def save(datasets, folder, suffix=".dcm", prefix=""):
    """Under names that tell nothing of the order. Returns the paths in the order of the datasets."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    names = np.random.default_rng(len(datasets)).permutation(len(datasets))
    paths = [Path(folder) / f"{prefix}{name}{suffix}" for name in names]
    for dataset, path in zip(datasets, paths, strict=True):
        dcmwrite(path, dataset, enforce_file_format=True)
    return paths
