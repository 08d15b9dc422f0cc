"""Numbers for headings, tables and figures, and the text of references to them. Done once for all formats."""

from string import ascii_uppercase

from stepwise_stats.errors import StepwiseError
from stepwise_stats.report.writers.tree import Node

CAPTIONED = {"table": "Table", "figure": "Figure"}
_GONE = "a part left out of this document"


def caption_of(node: Node) -> Node | None:
    return next((child for child in node.elements if child.tag in ("caption", "figcaption")), None)


def unfolded(details: Node) -> Node:
    """For paper, where a summary would only repeat the caption of a lone table."""
    parts = [part for part in details.elements if part.tag != "summary"]
    return Node("details", children=[*parts]) if len(parts) == 1 and caption_of(parts[0]) else details


def in_contents(body: Node) -> list[Node]:
    return [heading for heading in body.find_all("h2") if heading.number]


def number(body: Node) -> None:
    """Number the body in place."""
    names = _number_headings(body) | _number_captions(body)
    for link in body.find_all("a"):
        address = link.attributes.get("href", "")
        if not address.startswith("#"):
            raise StepwiseError(
                f"The template links to {address!r}. A link must be '#' and the id of a numbered heading, "
                "table or figure."
            )
        link.children = link.children or [names.get(address[1:], _GONE)]
        if address[1:] not in names:
            # A user's template may drop a block that another one refers to.
            link.tag, link.attributes = "span", {}


def _number_headings(body: Node) -> dict[str, str]:
    names = {}
    counts = {"Section": 0, "Appendix": 0}
    kind, chapter, part = "Section", "", 0
    for heading in body.find_all("h2", "h3"):
        if heading.has("plain"):
            continue
        if heading.tag == "h2":
            kind, part = "Appendix" if heading.has("appendix") else "Section", 0
            counts[kind] += 1
            chapter = ascii_uppercase[(counts[kind] - 1) % 26] if kind == "Appendix" else str(counts[kind])
        else:
            part += 1
        heading.number = f"{chapter}.{part}" if part else chapter
        anchor = heading.attributes.setdefault("id", f"section-{heading.number.replace('.', '-')}")
        names[anchor] = f"{kind}\u00a0{heading.number}"
    return names


def _number_captions(body: Node) -> dict[str, str]:
    names = {}
    for tag, kind in CAPTIONED.items():
        for position, node in enumerate(filter(caption_of, body.find_all(tag)), start=1):
            node.number = str(position)
            names[node.attributes.setdefault("id", f"{tag}-{position}")] = f"{kind}\u00a0{position}"
    return names
