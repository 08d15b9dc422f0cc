"""Which block of a PDF should give way, so that no page ends in a large gap.

Typst moves a block that does not fit to the next page. The writer marks where each piece of text ends, and reads the
marks back from the laid-out pages. A figure that left a gap then floats, and a box or a section is allowed to break.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from stepwise_stats.report.writers.tree import Node

FORCED = -1
"""The mark of a page break that the template asked for."""
_WIDEST_GAP = {"figure": 0.17, "aside": 0.2, "pre": 0.2, "section": 0.3}
"""As a share of the page's text. A section, such as a step of a handout, is worth more white space than a figure."""
_BLOCKS_TO_FILL_A_PAGE = 8


def flow(node: Node) -> Iterator[Node]:
    for child in node.elements:
        yield from flow(child) if child.tag in ("section", "details") else [child]


def _is_heading(node: Node) -> bool:
    return node.tag in ("h2", "h3")


def can_float(body: Node) -> set[int]:
    """The ids of the figures that the text after them could overtake."""
    blocks, found = [Node("p"), *flow(body)], set()
    for place, node in enumerate(blocks):
        if node.tag == "figure" and (later := blocks[place + 1 : place + _BLOCKS_TO_FILL_A_PAGE]):
            is_whole_section = _is_heading(blocks[place - 1]) and _is_heading(later[0])
            page_ends = any(block.has("page") or block.has("turn") for block in later)
            if not (is_whole_section or page_ends or blocks[place - 1].is_tied):
                found.add(id(node))
    return found


def first_cause(marks: Sequence[tuple[int | None, int, float]], blocks: Sequence[Node]) -> Node | None:
    """A mark is the place in `blocks` of the one that holds it, its page, and the share of that page below it."""
    for (before, page, gap), (holder, next_page, _) in pairwise(marks):
        if holder is None or FORCED in (before, holder) or holder == before or next_page == page:
            continue
        if gap > _WIDEST_GAP[blocks[holder].tag]:
            return blocks[holder]
    return None
