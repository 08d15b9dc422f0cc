"""Fits the text of any plot: none overlaps, none is clipped, and no name is cut.

Numbers along an axis are thinned. Names wrap or slant. Titles and labels wrap. A key that does not fit beside the
title goes under it. The margins then take what the text needs, and the figure grows if its rows of names need more.
Lengths are in points.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.ticker import FixedFormatter, FixedLocator
from matplotlib.transforms import Bbox, BboxBase, offset_copy

from stepwise_stats.report.plots.lettering import Spaced, Type, in_view, length_of, shares_along

ABOVE = "_above"
"""The label of a legend that stands over its axes."""
_EDGE, _BETWEEN, _TICK, _PAD = 2.0, 9.0, 6.0, 4.0
_LEAST_WIDTH, _LEAST_HEIGHT = 110.0, 40.0
_USUAL_MARGINS = 46.0
"""Of a row: a line each of title, ticks and label. More than that makes the figure taller, and not its axes lower."""
_SLANT, _LONGEST_SLANTED = 40, 135
_NUMBER = re.compile(r"[≤<−+$€£]*[\d.,]*(e[−+]?\d+|×?10[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+)?[%kMBT]?")
LEFT, BOTTOM, RIGHT, TOP = range(4)


class _Scale:
    """The labels along one axis."""

    def __init__(self, axis: Axis) -> None:
        self.axis, self.caption = axis, axis.label.get_text()
        first = axis.get_major_ticks(1)[0]
        self.far = first.label2.get_visible()
        self.shown = axis.get_visible() and axis.axes.axison and (self.far or first.label1.get_visible())
        self.type, self.angle = Type.of(first.label1), first.label1.get_rotation()
        self.names: list[str] = []
        locator = axis.get_major_locator()
        if isinstance(locator, FixedLocator):
            labels = axis.get_major_formatter().format_ticks(list(locator()))
            if axis.get_inverted() or not all(map(_NUMBER.fullmatch, labels)):
                self.names = labels
                return
        if not isinstance(locator, Spaced):
            axis.set_major_locator(Spaced(locator, axis, self.type))

    def labelled(self) -> list[tuple[float, str]]:
        """Each label, with its distance along the axis."""
        ticks = self.axis.get_majorticklocs() if self.shown else ()
        labels = dict(zip(ticks, self.axis.get_major_formatter().format_ticks(list(ticks)), strict=True))
        seen = in_view(self.axis, ticks)
        places = shares_along(self.axis, seen) * length_of(self.axis)
        return [(place, labels[tick]) for place, tick in zip(places, seen, strict=True) if labels[tick]]

    def wrap_names(self, room: float) -> list[str]:
        wrapped = [self.type.wrap(name, room) for name in self.names]
        self.axis.set_major_formatter(FixedFormatter(wrapped))
        return wrapped

    def fit_across(self) -> None:
        """Names side by side if whole words fit in a few lines; or else slanted; or else on end."""
        places = shares_along(self.axis, self.axis.get_majorticklocs()) * length_of(self.axis)
        slot = np.abs(np.diff(places)).min(initial=length_of(self.axis))
        self.type = replace(self.type, size=max(5, min(Type.of(self.axis.label).size, slot / 1.25)))
        line, widest = self.type.height("x"), max(map(self.type.width, self.names))
        whole_words = max(map(self.type.longest_word, self.names)) <= slot - _PAD
        self.angle, upright = 0, 3 if widest <= _LONGEST_SLANTED else 7
        if not whole_words or max(name.count("\n") for name in self.wrap_names(slot - _PAD)) >= upright:
            for self.angle in (_SLANT, 90):
                fitting = slot * math.sin(math.radians(self.angle)) / line
                most = max(int(fitting - 0.4), int(fitting >= 1))  # Names of several lines need air between them.
                rooms = [
                    room
                    for room in range(_LONGEST_SLANTED, int(widest) + _LONGEST_SLANTED + 15, 15)
                    if room <= _LONGEST_SLANTED or self.angle == 90
                ]
                if any(max(name.count("\n") for name in self.wrap_names(room)) < most for room in rooms):
                    break
        ha, va = {0: ("center", "top"), _SLANT: ("right", "top"), 90: ("right", "center")}[self.angle]
        for tick in self.axis.get_major_ticks():
            tick.label1.set(rotation=self.angle, rotation_mode="anchor", ha=ha, va=va, fontsize=self.type.size)


class _Panel:
    def __init__(self, ax: Axes) -> None:
        self.ax, self.x, self.y = ax, _Scale(ax.xaxis), _Scale(ax.yaxis)
        titles = {ax.get_title(side) for side in ("left", "center")} - {""}
        placed = (text for text in ax.get_children() if isinstance(text, Text) and text not in ax.texts)
        self.titles = [(text, text.get_text()) for text in placed if text.get_text() in titles]
        self.key = legend if (legend := ax.get_legend()) and legend.get_label() == ABOVE else None
        self.key_size = self._points(self.key.get_window_extent()).size if self.key else (0, 0)

    def _points(self, box: Bbox) -> Bbox:
        """From the lower left corner of the axes."""
        return Bbox((box.get_points() - self.ax.bbox.p0) * 72 / self.ax.figure.dpi)

    def _from(self, x: float, y: float) -> Any:
        return offset_copy(self.ax.transAxes, self.ax.figure, x, y, units="points")  # type: ignore[arg-type]

    def fit(self, before: float, after: float) -> np.ndarray:
        """Fit the text to the axes, and the room `before` and `after` them. Returns the margins that it takes."""
        width, height = length_of(self.ax.xaxis), length_of(self.ax.yaxis)
        reach = np.zeros(4)
        for text in self.ax.texts:
            if text.get_visible() and text.get_text() and not (text.get_clip_on() and text.get_clip_box()):
                box = self._points(text.get_window_extent()).expanded(1.08, 1).padded(1)  # Hinting may widen it.
                reach = np.maximum(reach, [-box.x0, -box.y0, box.x1 - width, box.y1 - height])
        room = before + width + after
        self._fit_side(reach, min(room / 2, max(room / 4, room - reach[RIGHT] - _LEAST_WIDTH)))
        self._fit_foot(reach, before, room)
        self._fit_head(reach, before, room)
        return reach

    def _fit_side(self, reach: np.ndarray, room: float) -> None:
        scale, height, side = self.y, length_of(self.ax.yaxis), RIGHT if self.y.far else LEFT
        if scale.names and scale.shown:
            scale.wrap_names(room)
        for place, label in scale.labelled():
            half = scale.type.height(label) / 2
            reach[side] = max(reach[side], _TICK + scale.type.width(label))
            reach[[BOTTOM, TOP]] = np.maximum(reach[[BOTTOM, TOP]], [half - place, place + half - height])
        if scale.caption and self.ax.axison:
            type_, out = Type.of(scale.axis.label), reach[side] + _PAD
            scale.axis.label.set_text(text := type_.wrap(scale.caption, height + 2 * _PAD))
            scale.axis.set_label_coords(scale.far, 0.5, self._from(out if scale.far else -out, 0))
            reach[side] = out + type_.height(text)
        else:  # Or matplotlib would measure every tick, to place no label.
            scale.axis.set_label_coords(0, 0.5)

    def _fit_foot(self, reach: np.ndarray, before: float, room: float) -> None:
        scale, width = self.x, length_of(self.ax.xaxis)
        if scale.names and scale.shown:
            scale.fit_across()
        cos, sin = math.cos(math.radians(scale.angle)), math.sin(math.radians(scale.angle))
        for place, label in scale.labelled():
            long, high = scale.type.width(label), scale.type.height(label)
            left, right = (long * cos, high * sin) if scale.angle % 90 else [(long * cos + high * sin) / 2] * 2
            reach[:TOP] = np.maximum(
                reach[:TOP], [left - place, _TICK + long * sin + high * cos, place + right - width]
            )
        middle = width / 2
        if scale.caption and self.ax.axison:
            type_ = Type.of(scale.axis.label)
            scale.axis.label.set_text(text := type_.wrap(scale.caption, room))
            half = type_.width(text) / 2
            middle = min(max(middle, half - before), room - before - half)
            scale.axis.set_label_coords(0.5, 0, self._from(middle - width / 2, -reach[BOTTOM] - _PAD / 2))
            reach[BOTTOM] += _PAD / 2 + type_.height(text)
        else:
            scale.axis.set_label_coords(0.5, 0)

    def _fit_head(self, reach: np.ndarray, before: float, room: float) -> None:
        width, (key_width, key_height) = length_of(self.ax.xaxis), self.key_size
        key_end, foot = max(width, key_width - before), max(reach[TOP] - _PAD, 0)
        if self.key:
            self.key.set_bbox_to_anchor((1, 1), self._from(key_end - width, foot))
            reach[TOP] = foot + key_height + 1
        for text, whole in self.titles:
            type_ = Type.of(text)
            text.set_text(wrapped := type_.wrap(whole, room))
            long = type_.width(wrapped)
            start = min(0, room - before - long)
            crowded = self.key and start + long + _BETWEEN > key_end - key_width
            rise = foot + (key_height + 3 if crowded else 6)
            text.set(x=0, ha="left", transform=self._from(start, rise))
            reach[TOP] = max(reach[TOP], rise + type_.height(wrapped) - 1)

    def least_height(self) -> float:
        """What the names down the side need, if they are to stand apart."""
        rows, height = self.y.labelled() if self.y.names else [], length_of(self.ax.yaxis)
        needs = (
            height * (self.y.type.height(f"{one}\n{other}") / 2 + 0.3 + 2 * ("\n" in one + other)) / abs(there - here)
            for (here, one), (there, other) in pairwise(rows)
            if there != here
        )
        return max(needs, default=_LEAST_HEIGHT * bool(self.y.shown and not self.y.names))


def fit_within(axes: Sequence[Axes], frame: BboxBase) -> None:
    """For axes that are not ours to move: fit the text to their size. `frame` is the room for them all."""
    for ax in axes:
        spare = max(frame.width / len({other.bbox.x0 for other in axes}) - ax.bbox.width, 0) * 72 / ax.figure.dpi
        _Panel(ax).fit(spare / 2, 0)


def arrange(figure: Figure) -> None:
    """Fit the text of a grid of axes, and place them."""
    grid: Any = figure.axes[0].get_gridspec()
    specs: list[Any] = [ax.get_subplotspec() for ax in figure.axes]
    if figure.texts or figure.legends or any(spec is None or spec.get_gridspec() is not grid for spec in specs):
        return fit_within(figure.axes, figure.bbox)
    cells = [(s.colspan[0], s.rowspan[-1], s.colspan[-1], s.rowspan[0]) for s in specs]
    panels, (width, asked) = [_Panel(ax) for ax in figure.axes], figure.get_size_inches() * 72
    across, down = (np.array(ratios) / sum(ratios) for ratios in (grid.get_width_ratios(), grid.get_height_ratios()))
    margins = [np.zeros(count) for count in (grid.ncols, grid.nrows) * 2]
    least = np.zeros(grid.nrows)
    for attempt in range(8):
        sides, ends = margins[LEFT] + margins[RIGHT], margins[TOP] + margins[BOTTOM]
        widths = across * max(width - _spacing(sides) - sides.sum(), width / 10)
        heights = np.maximum(least, down * max(asked - _spacing(ends) - ends.clip(max=_USUAL_MARGINS).sum(), 20))
        height = heights.sum() + ends.sum() + _spacing(ends)
        lefts, tops = _starts(widths, sides) + margins[LEFT], height - _starts(heights, ends) - margins[TOP]
        figure.set_figheight(height / 72, forward=False)
        for panel, (left, bottom, right, top) in zip(panels, cells, strict=True):
            corners = np.array(
                [[lefts[left], tops[bottom] - heights[bottom]], [lefts[right] + widths[right], tops[top]]]
            )
            panel.ax.set_position(Bbox(corners / [width, height]))
            panel.ax.set_in_layout(True)
        # After a few rounds margins only grow, so that a tick which comes and goes cannot keep them moving.
        needed = [margin * (attempt > 1) for margin in margins]
        tall = least * (attempt > 1)
        for panel, cell in zip(panels, cells, strict=True):
            reach = panel.fit(margins[LEFT][cell[LEFT]], margins[RIGHT][cell[RIGHT]])
            for side, place in enumerate(cell):
                needed[side][place] = max(needed[side][place], reach[side])
            tall[cell[TOP]] = max(tall[cell[TOP]], panel.least_height() * (cell[TOP] == cell[BOTTOM]))
        if np.allclose(np.concatenate(needed), np.concatenate(margins), atol=1) and (tall <= heights + 0.1).all():
            break
        margins, least = needed, tall
    figure.set_layout_engine(_Arranged(figure))


def _spacing(cells: np.ndarray) -> float:
    return 2 * _EDGE + _BETWEEN * (len(cells) - 1)


def _starts(sizes: np.ndarray, margins: np.ndarray) -> np.ndarray:
    whole = sizes + margins + _BETWEEN
    return _EDGE + np.cumsum(whole) - whole


class _Arranged(ConstrainedLayoutEngine):
    """Leaves a figure as it was arranged, until its owner resizes it or adds to it."""

    def __init__(self, figure: Figure) -> None:
        super().__init__(h_pad=0.06)
        self._as_arranged = self._state(figure)

    @staticmethod
    def _state(figure: Figure) -> list[Any]:
        texts = [(ax.get_title(), ax.get_title("left"), ax.get_xlabel(), ax.get_ylabel()) for ax in figure.axes]
        return [*figure.get_size_inches(), len(figure.texts), len(figure.legends), *texts]

    def execute(self, fig: Figure) -> Any:
        return None if self._state(fig) == self._as_arranged else super().execute(fig)
