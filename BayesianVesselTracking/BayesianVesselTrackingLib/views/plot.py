"""Diameter along the vessel, with the position and both markers."""

from __future__ import annotations

import numpy as np
import slicer
from numpy.typing import ArrayLike

from bayesvessel import Stenosis

from ..nodes.scene import Colour, HelperNodes, MrmlScene, Node
from ..nodes.vessel_parts import DOUBT_COLOUR
from . import layout
from .overlays import MARKER_COLOURS


class DiameterPlot:
    def __init__(self, scene: MrmlScene) -> None:
        self._scene = scene
        self._nodes = HelperNodes(scene)
        self._top = 0.0

    @property
    def view(self) -> Node:
        return self._scene.GetSingletonNode(layout.PLOT, "vtkMRMLPlotViewNode")

    def show(self, stenosis: Stenosis, doubtful: list[tuple[float, float]]) -> None:
        if self.view is None:
            return
        lumen = stenosis.lumen
        self._top = float(np.ceil(lumen.equivalent_diameters.max()))
        self._series("Equivalent", (0.6, 0.6, 0.6), lumen.positions, lumen.equivalent_diameters)
        self._series("Least", (0.0, 0.3, 0.6), lumen.positions, lumen.least_diameters)
        in_doubt = np.concatenate([[], *(np.arange(start, stop + 0.1, 0.5) for start, stop in doubtful)])
        dots = self._series("Doubtful", DOUBT_COLOUR, in_doubt, np.zeros(len(in_doubt)))
        dots.SetLineStyle(dots.LineStyleNone)
        dots.SetMarkerStyle(dots.MarkerStyleSquare)
        for (name, colour), section in zip(
            MARKER_COLOURS.items(), (stenosis.narrowest, stenosis.reference), strict=True
        ):
            self._upright(name, colour, section.position if section else None)
        self._chart.SetXAxisRange(0, 1.25 * lumen.positions[-1])  # room for the legend
        self.view.SetPlotChartNodeID(self._chart.GetID())

    def mark_position(self, position: float) -> None:
        if self._nodes.find("Diameter") is not None:
            self._upright("Position", (0.85, 0.7, 0.0), position)

    def position_of(self, series_id: str, row: int) -> float:
        """Where along the vessel a point that the user selected in the plot is."""
        return self._scene.GetNodeByID(series_id).GetTableNode().GetTable().GetColumn(0).GetValue(row)

    def clear(self) -> None:
        if self.view is not None and self._nodes.find("Diameter") is not None:
            self.view.SetPlotChartNodeID(None)
        self._nodes.clear()

    @property
    def _chart(self) -> Node:
        def set_up(chart: Node) -> None:
            chart.SetTitleVisibility(False)
            chart.SetXAxisRangeAuto(False)
            chart.SetXAxisTitle("Along the vessel (mm)")
            chart.SetYAxisTitle("Diameter (mm)")
            chart.SetAxisTitleFontSize(12)
            chart.SetLegendFontSize(11)

        return self._nodes.get("vtkMRMLPlotChartNode", "Diameter", set_up)

    def _upright(self, name: str, colour: Colour, position: float | None) -> None:
        self._series(name, colour, *(([], []) if position is None else ([position] * 2, [0, self._top])))

    def _series(self, name: str, colour: Colour, x: ArrayLike, y: ArrayLike) -> Node:
        table = self._nodes.get("vtkMRMLTableNode", f"{name} table")
        with slicer.util.NodeModify(table):
            slicer.util.updateTableFromArray(table, [np.array(x, float), np.array(y, float)], ["position", name])

        def set_up(series: Node) -> None:
            series.SetPlotType(series.PlotTypeScatter)
            series.SetAndObserveTableNodeID(table.GetID())
            series.SetXColumnName("position")
            series.SetYColumnName(name)
            series.SetMarkerStyle(series.MarkerStyleNone)
            series.SetColor(*colour)

        series, chart = self._nodes.get("vtkMRMLPlotSeriesNode", name, set_up), self._chart
        drawable = table.GetNumberOfRows() >= 2  # VTK logs an error at each repaint of a shorter one
        if drawable != chart.HasPlotSeriesNodeID(series.GetID()):
            (chart.AddAndObservePlotSeriesNodeID if drawable else chart.RemovePlotSeriesNodeID)(series.GetID())
        return series
