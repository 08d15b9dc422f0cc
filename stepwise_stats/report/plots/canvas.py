"""The look that all plots share. Every property is set on the artist, so no pyplot or rc state is touched."""

import io
import math
import re
import warnings
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, MaxNLocator

from stepwise_stats.errors import StepwiseWarning
from stepwise_stats.report import fonts, numbers
from stepwise_stats.report.content import Style
from stepwise_stats.report.plots import layout
from stepwise_stats.report.plots.lettering import Ticks, Type
from stepwise_stats.report.writers.page import INK, MUTED, RULE

WIDTH = 6.45
"""Inches: the text of an A4 page, so that type in a figure prints at its stated size."""
TYPE = 8
LONGEST_NAME = 200
FAINT = "#a9b1ba"
# After the accent, Okabe and Ito's colours. Dashes and markers tell the series apart in greyscale too.
_COLOURS = ("#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_DASHES = ("-", "--", ":", "-.")
_MARKERS = "os^Dv"


class Plot(Figure):
    """A figure that shows itself in a notebook, although pyplot has never heard of it."""

    def _repr_png_(self) -> bytes:
        return as_png(self, dpi=130)


class Canvas:
    """Hands out dressed axes: in a new figure, or within the caller's `ax`."""

    def __init__(self, style: Style, ax: Axes | None = None) -> None:
        self.style, self.accent, self.given = style, style.accent, ax
        self.axes: list[Axes] = []

    def panels(self, height: float, rows: int = 1, columns: int = 1, **grid: Any) -> list[Axes]:
        if self.given is None:
            figure = Plot((WIDTH, height), dpi=100, facecolor="white", layout=ConstrainedLayoutEngine(h_pad=0.06))
            FigureCanvasAgg(figure)
            self.axes = list(figure.subplots(rows, columns, squeeze=False, **grid).flat)
        elif rows * columns == 1:
            self.axes = [self.given]
        else:
            self.given.set_axis_off()
            self.axes = [
                self.given.inset_axes(((c + 0.2) / columns, 1 - (r + 0.85) / rows, 0.78 / columns, 0.72 / rows))
                for r in range(rows)
                for c in range(columns)
            ]
        for ax in self.axes:
            dress(ax)
        return list(self.axes)

    def tiles(self, height: float, count: int, columns: int, **grid: Any) -> list[Axes]:
        """So many panels in rows. The rest of the last row is blank."""
        axes = self.panels(height, math.ceil(count / columns), columns, **grid)
        for ax in axes[count:]:
            ax.set_axis_off()
        return axes[:count]

    def say(self, text: str) -> None:
        """A sentence in place of a plot that has nothing to show."""
        (ax,) = self.panels(0.8)
        ax.set_axis_off()
        ax.text(0.5, 0.5, text, ha="center", va="center", color=MUTED, fontsize=TYPE + 1, transform=ax.transAxes)

    def series(self, position: int, **changes: Any) -> dict[str, Any]:
        """The look of one line among several."""
        colours = (self.accent, *_COLOURS)
        return {
            "color": colours[position % len(colours)],
            "linestyle": _DASHES[position % len(_DASHES)],
            "marker": _MARKERS[position % len(_MARKERS)],
            "markersize": 3.8,
            "linewidth": 1.4,
            **changes,
        }

    def finish(self) -> Figure:
        """Set every text in a font that can draw it, and as plain text. Then fit it all in."""
        figure: Any = self.axes[0].figure
        owners = [figure] if self.given is None else self.axes
        texts = [text for owner in owners for text in owner.findobj(Text)]
        axes: list[Any] = [axis for ax in self.axes for axis in (ax.xaxis, ax.yaxis)]
        ticks = [label for axis in axes for label in axis.major.formatter.format_ticks(axis.get_majorticklocs())]
        families, missing = fonts.families_for("".join([*map(Text.get_text, texts), *ticks]), self.style.font)
        if missing:
            warnings.warn(f"{fonts.describe(missing)}. Plots show boxes for them.", StepwiseWarning, stacklevel=2)
        for text in texts:
            text.set_fontfamily(families)
            text.set_parse_math(False)
            text.set_usetex(False)
        if self.given is None:
            layout.arrange(figure)
        else:
            layout.fit_within(self.axes, self.given.bbox)
        return figure.figure


def dress(ax: Axes) -> None:
    ax.set_facecolor("white")
    ax.set_axisbelow(True)
    for side, spine in ax.spines.items():
        spine.set(visible=side == "bottom", color=FAINT, linewidth=0.7)
    ax.tick_params(which="both", colors=FAINT, labelcolor=INK, labelsize=TYPE, length=2.5, width=0.7)
    ax.tick_params(which="both", left=False, top=False, right=False)
    grid(ax, "y")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], min_n_ticks=3))
        axis.set_major_formatter(Ticks())
        axis.label.set(color=MUTED, fontsize=TYPE)


def grid(ax: Axes, axis: Any) -> None:
    ax.grid(False, which="both")
    ax.grid(True, axis=axis, color="#e9ecef", linewidth=0.6, linestyle="-")


def shape_for(count: int) -> tuple[int, int]:
    """The rows and columns of small multiples."""
    columns = 2 if count == 4 else min(3, count)
    return math.ceil(count / columns), columns


def in_percent(axis: Axis) -> None:
    axis.set_major_formatter(FuncFormatter(lambda share, _: f"{numbers.plain(100 * share, 3)}%"))


def title(ax: Axes, text: str) -> None:
    # A fixed height spares matplotlib measuring every tick label to place it.
    ax.set_title(text, loc="left", fontsize=TYPE + 0.5, fontweight="bold", color=INK, pad=6, y=1)


def legend(ax: Axes, **place: Any) -> None:
    """A key above the axes, where it can hide no data, in as many columns as fit."""
    place = {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": 4, "borderaxespad": 0.1, **place}
    handles = place.pop("handles", None) or ax.get_legend_handles_labels()[0]
    above, type_ = place["bbox_to_anchor"] == (1, 1), Type(TYPE - 0.5, (fonts.SHIPPED,))
    room, sample = ax.bbox.width * 72 / ax.figure.dpi * (1 if above else 0.9), 3.6 * type_.size
    labels = [type_.wrap(label, room - sample) for label in place.pop("labels", [h.get_label() for h in handles])]
    widths = sorted((type_.width(label) + sample for label in labels), reverse=True)
    place["ncols"] = max(count for count in range(1, place["ncols"] + 1) if count == 1 or sum(widths[:count]) <= room)
    spacing: dict[str, Any] = {"columnspacing": 1.2, "handletextpad": 0.4, "borderpad": 0.3, "labelspacing": 0.3}
    key = ax.legend(handles, labels, frameon=False, fontsize=type_.size, labelcolor=INK, **spacing | place)
    key.set_label(layout.ABOVE * above)


def guide(ax: Axes, **where: float) -> None:
    """A reference line at `x` or at `y`."""
    line = ax.axvline if "x" in where else ax.axhline
    line(*where.values(), color=MUTED, linewidth=0.7, linestyle=(0, (3, 3)), zorder=1)


def shorten(text: str) -> str:
    """A name on one line. The layout wraps names, so only one as long as a paragraph need lose its end."""
    text = re.sub(r"[\x00-\x20]+", " ", text)
    return text if len(text) <= LONGEST_NAME else f"{text[: LONGEST_NAME - 1].rstrip()}…"


def wrap(text: str, width: int) -> str:
    """To about `width` characters, for free text. Titles, labels and ticks need none: the layout wraps them."""
    return Type(1, (fonts.SHIPPED,)).wrap(shorten(text), 0.6 * width)


def list_down(ax: Axes, labels: Sequence[str]) -> None:
    """Names down the side, the first on top, with rules across the other axis."""
    ax.set_yticks(range(len(labels)), list(map(shorten, labels)))
    ax.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    grid(ax, "x")


def some_of(shown: int, total: int, which: str = "first") -> str:
    """The end of an axis label, which owns up to rows that were left out."""
    return f" ({which} {shown} of {total:,})" if shown < total else ""


def band(ax: Axes, at: float, colour: str = RULE) -> None:
    ax.axvspan(at - 0.3, at + 0.3, color=colour, linewidth=0, zorder=0)


def as_png(figure: Figure, dpi: int = 200) -> bytes:
    file, before = io.BytesIO(), figure.dpi
    figure.dpi = dpi
    FigureCanvasAgg(figure).print_png(file, metadata={"Software": None})
    figure.dpi = before
    return file.getvalue()


def as_svg(figure: Figure) -> bytes:
    """An SVG with no date and no random ids, so that the same plot is the same bytes."""
    file = io.StringIO()
    FigureCanvasSVG(figure).print_svg(file, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    svg = re.sub(r"<!--.*?-->|<!DOCTYPE.*?>", "", file.getvalue(), flags=re.DOTALL)
    ids: dict[str, str] = {}
    svg = re.sub(
        r'(?<=["#])(?:[mph]|image|Im_image|C\w+_\w+_)[0-9a-f]{10}(?=[")])',
        lambda match: ids.setdefault(match[0], f"n{len(ids)}"),
        svg,
    )
    return re.sub(r"\s*\n\s*", " ", svg).encode("utf-8")
