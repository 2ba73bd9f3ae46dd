"""Real MRML scenes, and Slicer's real slice and 3D views drawn offscreen."""

from pathlib import Path

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

_MANAGERS = {
    "Slice": ("ModelSlice", "Ruler", "Markups", "Crosshair", "ScalarBar"),
    "ThreeD": ("Camera", "View", "Model", "Markups"),
}


class BareScene:
    """A scene that can be saved and reloaded, with no views. It keeps alive the logics that this takes."""

    def __init__(self, cache_folder):
        self.scene = slicer.vtkMRMLScene()
        cache, data_io = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
        (Path(cache_folder) / ".slicer-cache").touch()  # lets Slicer clear the folder
        cache.SetRemoteCacheDirectory(str(cache_folder))
        data_io.SetCacheManager(cache)
        self.scene.SetDataIOManager(data_io)
        self.application = slicer.vtkSlicerApplicationLogic()
        self.application.SetMRMLScene(self.scene)
        self.application.GetColorLogic().SetMRMLScene(self.scene)
        self.application.GetColorLogic().AddDefaultColorNodes()
        self._logics = {
            "Markups": slicer.vtkSlicerMarkupsLogic(),
            "Segmentations": slicer.vtkSlicerSegmentationsModuleLogic(),
        }
        for name, logic in self._logics.items():
            logic.SetMRMLApplicationLogic(self.application)
            logic.SetMRMLScene(self.scene)
            self.application.SetModuleLogic(name, logic)


class View:
    def __init__(self, application, node, kind):
        self.node, self.renderer, self.window = node, vtk.vtkRenderer(), vtk.vtkRenderWindow()
        self.window.SetOffScreenRendering(True)
        self.window.SetMultiSamples(0)
        self.renderer.SetUseDepthPeeling(kind == "ThreeD")
        self.window.AddRenderer(self.renderer)
        self.interactor = vtk.vtkRenderWindowInteractor()
        self.interactor.SetRenderWindow(self.window)
        self.interactor.SetInteractorStyle(vtk.vtkInteractorStyleUser())
        self.interactor.EnableRenderOff()
        self.interactor.Enable()
        factory = getattr(slicer, f"vtkMRML{kind}ViewDisplayableManagerFactory").GetInstance()
        factory.SetMRMLApplicationLogic(application)
        for name in (f"vtkMRML{manager}DisplayableManager" for manager in _MANAGERS[kind]):
            if not factory.IsDisplayableManagerRegistered(name):
                factory.RegisterDisplayableManager(name)
        self.managers = slicer.vtkMRMLDisplayableManagerGroup()
        self.managers.Initialize(factory, self.renderer)
        self.managers.SetMRMLDisplayableNode(node)

    def resize(self, width, height):
        self.window.SetSize(width, height)
        self.interactor.SetSize(width, height)

    def picture(self):
        """RGB rows, the top one first."""
        self.window.Render()
        return window_picture(self.window)

    def close(self):
        self.managers.SetMRMLDisplayableNode(None)
        self.window.Finalize()


class SliceView(View):
    def __init__(self, application, node):
        self.logic = slicer.vtkMRMLSliceLogic()
        self.logic.SetMRMLApplicationLogic(application)
        self.logic.SetMRMLScene(node.GetScene())
        self.logic.SetSliceNode(node)
        application.GetSliceLogics().AddItem(self.logic)
        super().__init__(application, node, "Slice")
        self._image = vtk.vtkActor2D()
        self._image.SetMapper(vtk.vtkImageMapper())
        self._image.GetMapper().SetColorWindow(255)
        self._image.GetMapper().SetColorLevel(127.5)
        self._image.GetProperty().SetDisplayLocationToBackground()
        self.renderer.AddViewProp(self._image)
        self.renderer.GetActiveCamera().ParallelProjectionOn()
        self.style = slicer.vtkMRMLSliceViewInteractorStyle()
        self.style.SetSliceLogic(self.logic)
        self.style.SetDisplayableManagers(self.managers)
        self.style.SetInteractor(self.interactor)
        self.corner = vtk.vtkCornerAnnotation()
        self.corner.SetMinimumFontSize(14)
        self.corner.SetMaximumFontSize(14)
        self.renderer.AddViewProp(self.corner)
        self.resize(100, 30)  # a new widget's size, until Qt has laid it out

    def resize(self, width, height):
        super().resize(width, height)
        self.logic.ResizeSliceNode(width, height)

    def picture(self):
        self._image.GetMapper().SetInputConnection(self.logic.GetImageDataConnection())
        self._image.SetVisibility(self.logic.GetImageDataConnection() is not None)
        volume = self.logic.GetBackgroundLayer().GetVolumeNode()
        self.corner.SetText(self.corner.LowerLeft, f"B: {volume.GetName()}" if volume else "")
        return super().picture()

    def pixel_of(self, point):
        to_xy = np.linalg.inv(slicer.util.arrayFromVTKMatrix(self.node.GetXYToRAS()))
        return np.rint(to_xy @ [*point, 1])[:2].astype(int)

    def drag(self, *points):
        """Mouse events, as Qt would pass them on: press at the first point, move through the rest, release."""
        events = [(points[0], "MouseMove"), (points[0], "LeftButtonPress")]
        events += [*((point, "MouseMove") for point in points[1:]), (points[-1], "LeftButtonRelease")]
        for pixel, event in [(self.pixel_of(point), event) for point, event in events]:
            self.interactor.SetEventInformation(*pixel)
            self.interactor.InvokeEvent(getattr(vtk.vtkCommand, f"{event}Event"))

    click = drag

    def wheel(self, notches, control=False):
        for _ in range(abs(notches)):
            self.interactor.SetEventInformation(20, 20, int(control))
            self.interactor.InvokeEvent(f"MouseWheel{'Forward' if notches > 0 else 'Backward'}Event")

    def reset_field_of_view(self):
        """The button in the view's bar."""
        self.logic.FitSliceToBackground()
        self.node.UpdateMatrices()


def window_picture(window):
    grab = vtk.vtkWindowToImageFilter()
    grab.SetInput(window)
    grab.ReadFrontBufferOff()
    grab.Update()
    return vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars()).reshape(*window.GetSize()[::-1], 3)[::-1].copy()
