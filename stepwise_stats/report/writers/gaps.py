"""Which block of a PDF should give way, so that no page ends in a large gap.

Typst moves a block that does not fit to the next page. The writer marks where each piece of text ends, and reads the
marks back from the laid-out pages. A figure that left a gap then shrinks a little, or floats within its section. A box
or a section is allowed to break. Heights are shares of a page's text.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from stepwise_stats.report.writers.tree import Node

FORCED = -1
"""The mark of a page break that the template asked for."""
_WIDEST_GAP = {"figure": 0.17, "aside": 0.2, "pre": 0.2, "section": 0.3}
"""A section, such as a step of a handout, is worth more white space than a figure."""
_MOST_SHRUNK, _SPACING, _LEAST_ON_LAST_PAGE = 0.2, 0.035, 0.2


class Mark(NamedTuple):
    holder: int | None
    """The place of the block that holds it, among those that can give way."""
    page: int
    below: float


def flow(node: Node) -> Iterator[Node]:
    for child in node.elements:
        yield from flow(child) if child.tag in ("section", "details") else [child]


def _can_float(body: Node) -> set[int]:
    """The ids of the figures that have text after them, in their own section, to take their place."""
    blocks = [Node("p"), *flow(body), Node("hr")]
    return {
        id(node)
        for before, node, after in zip(blocks, blocks[1:], blocks[2:], strict=False)
        if node.tag == "figure" and after.tag not in ("h2", "h3", "hr", "figure") and not before.is_tied
    }


class Remedies:
    def __init__(self, body: Node) -> None:
        self.cuts: dict[int, float] = {}
        """By id, the blocks that give way, each with the height that it loses. With none, it floats or breaks."""
        self._floatable = _can_float(body)
        self._on_trial: tuple[Node, Mark] | None = None

    def revise(self, marks: Sequence[Mark], blocks: Sequence[Node]) -> bool:
        """Mend the first gap of this layout. False if there is none to mend."""
        trial, self._on_trial = self._on_trial, None
        if trial and trial[1] == [mark for mark in marks if mark.page == trial[1].page][-1]:
            # No text took the figure's place, so it may now stand above its own heading.
            self._floatable.remove(id(trial[0]))
            del self.cuts[id(trial[0])]
            return True
        runs = [list(own) for _, own in groupby(marks, lambda mark: mark.holder)]
        for (*_, before), own in pairwise(runs):
            first, last = own[0], own[-1]
            if first.holder is None or FORCED in (before.holder, first.holder) or first.page == before.page:
                continue
            block, excess = blocks[first.holder], 1 - last.below + _SPACING - before.below
            if before.below <= _WIDEST_GAP[block.tag]:
                continue
            if block.tag == "figure" and 0 < excess < _MOST_SHRUNK * (first.below - last.below):
                self.cuts[id(block)] = excess
                return True
            floats, strands_the_end = id(block) in self._floatable, own is runs[-1] and excess < _LEAST_ON_LAST_PAGE
            if floats or not (block.tag == "figure" or strands_the_end):
                self.cuts[id(block)], self._on_trial = 0, (block, before) if floats else None
                return True
        return False
