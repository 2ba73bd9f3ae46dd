"""Renders the user guide's pictures from the phantom: `python Testing/slicer_pictures.py [FOLDER]`.

The panel is the module's own, on the Qt stand-in. The slice and 3D views are drawn by Slicer's libraries,
offscreen. Slicer's plot widget is not among those, so the module's plot nodes are drawn with a plain VTK chart.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import vtk
from PIL import Image, ImageDraw, ImageFont

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "BayesianVesselTracking"))

from BayesianVesselTrackingLib.views import layout  # noqa: E402
from slicer_standin.application import Application  # noqa: E402
from slicer_standin.mrml import window_picture  # noqa: E402

BAR, PANEL_WIDTH = 18, 420
BOXES = {  # left, top, width, height
    layout.CPR: (0, 0, 330, 900),
    layout.SCAN: (332, 0, 434, 396),
    layout.THREE_D: (768, 0, 434, 396),
    layout.SECTION: (332, 398, 288, 280),
    layout.NARROWEST: (622, 398, 289, 280),
    layout.REFERENCE: (913, 398, 289, 280),
    layout.PLOT: (332, 680, 870, 220),
}


def plot_picture(view_node, width, height):
    nodes, chart, view = view_node.GetPlotChartNode(), vtk.vtkChartXY(), vtk.vtkContextView()
    for series in map(nodes.GetNthPlotSeriesNode, range(nodes.GetNumberOfPlotSeriesNodes())):
        plot = chart.AddPlot(vtk.vtkChart.LINE if series.GetLineStyle() else vtk.vtkChart.POINTS)
        plot.SetInputData(series.GetTableNode().GetTable(), series.GetXColumnName(), series.GetYColumnName())
        plot.SetColorF(*series.GetColor())
        plot.SetWidth(series.GetLineWidth())
    chart.SetShowLegend(nodes.GetLegendVisibility())
    chart.GetAxis(vtk.vtkAxis.BOTTOM).SetTitle(nodes.GetXAxisTitle())
    chart.GetAxis(vtk.vtkAxis.BOTTOM).SetBehavior(vtk.vtkAxis.FIXED)
    chart.GetAxis(vtk.vtkAxis.BOTTOM).SetRange(*nodes.GetXAxisRange())
    chart.GetAxis(vtk.vtkAxis.LEFT).SetTitle(nodes.GetYAxisTitle())
    view.GetScene().AddItem(chart)
    view.GetRenderWindow().SetOffScreenRendering(True)
    view.GetRenderWindow().SetSize(width, height)
    view.GetRenderWindow().Render()
    return window_picture(view.GetRenderWindow())


def views_picture(app):
    review = app.widget.logic.review
    for name, view in app.views.items():
        if name in BOXES:
            view.resize(BOXES[name][2], BOXES[name][3] - BAR)
    app.settle()
    sheet = Image.new("RGB", (1202, 900), "#808080")
    for name, (left, top, width, height) in BOXES.items():
        node = review.plot.view if name == layout.PLOT else app.views[name].node
        if name == layout.PLOT:
            pixels = plot_picture(node, width, height - BAR) if node.GetPlotChartNode() else np.full((1, 1, 3), 128)
        else:
            pixels = app.views[name].picture()
        sheet.paste(Image.fromarray(pixels.astype(np.uint8)), (left, top + BAR))
        draw, colour = ImageDraw.Draw(sheet), tuple(round(255 * value) for value in node.GetLayoutColor())
        draw.rectangle((left, top, left + width - 1, top + BAR - 1), colour)
        draw.text((left + 6, top + 1), node.GetLayoutLabel(), "black", ImageFont.load_default(13))
    return sheet


def save_panel(app, path):
    app.frame.setStyleSheet("font-size: 12px")
    app.settle()
    app.frame.setFixedSize(PANEL_WIDTH, app.frame.layout().totalHeightForWidth(PANEL_WIDTH))
    app.settle()
    app.frame.grab().save(str(path))


def main(folder):
    with tempfile.TemporaryDirectory() as cache:
        app = Application(cache)
        panel = app.open_module()
        app.views[layout.THREE_D].node.SetBoxVisible(False)
        app.views[layout.THREE_D].node.SetAxisLabelsVisible(False)
        panel.trace.demo.click()
        app.settle()
        panel.trace.find.click()
        app.settle()
        views_picture(app).save(folder / "review.png", optimize=True)
        save_panel(app, folder / "panel.png")
        panel.review.kind.currentIndex = 1
        panel.review.sliders["angle"].value = 80
        panel.review.sliders["slab"].value = 8
        views_picture(app).save(folder / "stretched.png", optimize=True)
        app.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else ROOT / "Resources" / "Screenshots")
