"""What every writer receives, and where the templates are."""

import datetime
from dataclasses import dataclass
from pathlib import Path

from stepwise_stats.report.content import PAPERS_MM, Style
from stepwise_stats.report.writers import columns, numbering
from stepwise_stats.report.writers.tree import Node, parse

MARGIN_MM = 23
INK, MUTED, RULE, ALERT = "#1c2126", "#5b6570", "#d5d9de", "#a8400a"


def palette(style: Style) -> dict[str, str]:
    """The colours, by the names that the style sheet and page.typ use."""
    return {"accent": style.accent, "tint": style.tint(), "ink": INK, "muted": MUTED, "rule": RULE, "alert": ALERT}


def templates_folder() -> Path:
    """Inside the package once installed, and beside it in a clone."""
    package = Path(__file__).parents[2]
    return package / "templates" if (package / "templates").is_dir() else package.parent / "templates"


def asset(name: str) -> str:
    return (templates_folder() / name).read_text(encoding="utf-8")


def prepare(body: str) -> Node:
    """Parse a body, number it and line up its tables."""
    tree = parse(body)
    numbering.number(tree)
    for table in tree.find_all("table"):
        columns.line_up(table)
    return tree


@dataclass(frozen=True)
class Document:
    body: Node
    style: Style
    author: str
    date: datetime.date

    @property
    def title(self) -> str:
        heading = self.body.find("h1")
        return heading.text if heading else "Report"

    @property
    def running_title(self) -> str:
        return self.title if len(self.title) <= 90 else f"{self.title[:89]}…"

    @property
    def text_width_pt(self) -> float:
        return (PAPERS_MM[self.style.paper][0] - 2 * MARGIN_MM) / 25.4 * 72
