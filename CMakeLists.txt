cmake_minimum_required(VERSION 3.16.3...3.28.0 FATAL_ERROR)

project(BayesianVesselTracking)

# The project has no public address yet. Testing/publish_at.py writes one here and in the catalogue files.
set(EXTENSION_HOMEPAGE "https://example.org/SlicerBayesianVesselTracking")
set(EXTENSION_CATEGORY "Segmentation")
set(EXTENSION_CONTRIBUTORS "The BayesianVesselTracking contributors")
set(EXTENSION_DESCRIPTION "One click in an artery gives its centerline, curved planar reformats, lumen and NASCET stenosis grade.")
set(EXTENSION_ICONURL "https://example.org/SlicerBayesianVesselTracking/Resources/BayesianVesselTracking.png")
set(EXTENSION_SCREENSHOTURLS "https://example.org/SlicerBayesianVesselTracking/Resources/Screenshots/review.png")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(BayesianVesselTracking)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
