"""The body of a document: a small set of HTML tags, parsed to a tree."""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser

from stepwise_stats.errors import StepwiseError, listing

INLINE = ("strong", "em", "code", "sub", "sup", "br", "a", "span", "bdi", "math")
TOKENS = ("mi", "mn", "mo", "mtext")
MATHS = {
    **dict.fromkeys([*TOKENS, "mspace", "mrow", "msqrt"]),
    **dict.fromkeys(["mfrac", "msub", "msup", "munder", "mover"], 2),
    **dict.fromkeys(["msubsup", "munderover"], 3),
}
"""The tags inside <math>, with the number of parts that each must have."""
_GROUPS = ("header", "section", "aside", "details")
_BLOCKS = (*_GROUPS, "nav", "h1", "h2", "h3", "p", "pre", "ul", "ol", "dl", "hr", "table", "figure")
CHILDREN = {
    **dict.fromkeys(["body", *_GROUPS], _BLOCKS),
    "details": ("summary", *_BLOCKS),
    "summary": INLINE,
    **{tag: () if tag in TOKENS else tuple(MATHS) for tag in ["math", *MATHS]},
    **dict.fromkeys(["h1", "h2", "h3", "p", "li", "dt", "dd", "th", "td", "caption", "figcaption"], INLINE),
    **dict.fromkeys(["strong", "em", "code", "sub", "sup", "a", "span", "bdi"], INLINE),
    **dict.fromkeys(["ul", "ol"], ("li",)),
    **dict.fromkeys(["thead", "tbody", "tfoot"], ("tr",)),
    **dict.fromkeys(["br", "hr", "img", "nav", "pre"], ()),
    "dl": ("dt", "dd"),
    "table": ("caption", "thead", "tbody", "tfoot"),
    "tr": ("th", "td"),
    "figure": ("img", "figcaption"),
}
VOID = ("br", "hr", "img")
ATTRIBUTES = ("id", "class", "href", "src", "alt", "colspan")
_MATHS_ATTRIBUTES = ("displaystyle", "mathvariant", "stretchy", "form", "accent", "width", "lspace", "rspace")
# XML, and so Word, cannot hold these.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


@dataclass
class Node:
    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["Node | str"] = field(default_factory=list)
    number: str = ""
    """Of a heading or a caption."""
    padding: str = ""
    """Of a numeric cell: the characters whose width, added on the right, lines up the decimal points."""

    def has(self, name: str) -> bool:
        return name in (classes := self.attributes.get("class", "")) and name in classes.split()

    @property
    def is_tied(self) -> bool:
        """Whether this is a paragraph that must share a page with what follows."""
        return self.tag == "summary" or (self.tag == "p" and (self.has("tied") or self.text.endswith(":")))

    @property
    def span(self) -> int:
        return int(self.attributes.get("colspan", 1))

    @property
    def elements(self) -> list["Node"]:
        return [child for child in self.children if isinstance(child, Node)]

    @property
    def text(self) -> str:
        if self.tag == "br":
            return "\n"
        if len(self.children) == 1 and isinstance(only := self.children[0], str):
            return only
        return "".join(child if isinstance(child, str) else child.text for child in self.children)

    def find_all(self, *tags: str) -> Iterator["Node"]:
        waiting = self.children[::-1]
        while waiting:
            if not isinstance(node := waiting.pop(), str):
                if not tags or node.tag in tags:
                    yield node
                waiting += node.children[::-1]

    def find(self, *tags: str) -> "Node | None":
        return next(self.find_all(*tags), None)

    def is_bold(self, cell: "Node") -> bool:
        """Of a row's cell. A figure beside a group's name is not, or it would read as a mark of significance."""
        return self.has("chosen") or (self.has("group") and not cell.has("num"))

    @property
    def notes(self) -> list["Node"]:
        """Of a table."""
        return [cell for row in self.rows("tfoot") for cell in row.elements]

    def rows(self, *parts: str) -> list["Node"]:
        """The rows of a table's "thead", "tbody" or "tfoot"."""
        return [row for group in self.elements if group.tag in parts for row in group.elements]


class _Parser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.open = [Node("body")]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        parent = self.open[-1]
        if tag == "math" and "p" in CHILDREN[parent.tag]:
            parent.children.append(parent := Node("p", {"class": "formula"}))
        if tag not in CHILDREN[parent.tag]:
            allowed = listing([f"<{name}>" for name in CHILDREN[parent.tag]], "or", most=20) or "no tag"
            raise StepwiseError(f"The template puts <{tag}> in <{parent.tag}>, which can hold {allowed}.")
        for name, _ in attrs:
            if name not in (_MATHS_ATTRIBUTES if tag == "math" or tag in MATHS else ATTRIBUTES):
                raise StepwiseError(
                    f"The template gives <{tag}> the attribute {name!r}, which not every format can show. "
                    f"Use {listing(ATTRIBUTES, 'or')}."
                )
        node = Node(tag, {name: " ".join((value or "").split()) for name, value in attrs})
        parent.children.append(node)
        if tag not in VOID:
            self.open.append(node)

    def handle_endtag(self, tag: str) -> None:
        if tag in VOID:
            return
        if tag != self.open[-1].tag or len(self.open) == 1:
            raise StepwiseError(f"The template has </{tag}> where <{self.open[-1].tag}> is open. Pair them.")
        if MATHS.get(tag) not in (None, len(self.open[-1].children)):
            raise StepwiseError(
                f"The template's <{tag}> needs {MATHS[tag]} parts. Write formulas with the filter math."
            )
        _trim(self.open.pop())

    def handle_data(self, data: str) -> None:
        parent = self.open[-1]
        if parent.tag == "pre":
            parent.children.append(data)
        elif CHILDREN[parent.tag] == INLINE or parent.tag in TOKENS:
            parent.children.append(_without_second_stop(parent, re.sub(r"[ \t\r\n]+", " ", data)))
        elif data.strip():
            raise StepwiseError(
                f"The template has the text {data.strip()[:40]!r} directly in <{parent.tag}>. Put it in <p>."
            )


def _without_second_stop(parent: Node, text: str) -> str:
    """A name that ends in a question mark, or a stop of its own, also ends its sentence."""
    last = parent.children[-1] if parent.children else ""
    if isinstance(last, Node) and last.tag in ("em", "strong") and last.text.endswith(("?", "!", ".")):
        text = re.sub(r"^\.(?= |$)", "", text)
    return text if parent.tag == "code" else re.sub(r"(?<=\w[?!])\.(?= |$)", "", text)


def _trim(node: Node) -> None:
    """Drop the white space that a template leaves at the edges of a block."""
    if node.tag in (*INLINE, *TOKENS) or not node.children:
        return
    if isinstance(node.children[0], str):
        node.children[0] = node.children[0].lstrip("\n" if node.tag == "pre" else " ")
    if isinstance(node.children[-1], str):
        node.children[-1] = node.children[-1].rstrip(" \n")


def parse(body: str) -> Node:
    """Parse a body, refusing what one of the formats could not show."""
    parser = _Parser()
    parser.feed(_UNPRINTABLE.sub(" ", body))
    parser.close()
    if len(parser.open) > 1:
        raise StepwiseError(f"The template never closes <{parser.open[-1].tag}>. Add the closing tag.")
    for figure in parser.open[0].find_all("figure"):
        picture(figure)
    return parser.open[0]


def data_uri(kind: str, image: bytes) -> str:
    return f"data:image/{kind}{'+xml' * (kind == 'svg')};base64,{base64.b64encode(image).decode('ascii')}"


def picture(figure: Node) -> tuple[str, bytes, str]:
    """The kind, bytes and alternative text of a figure's image."""
    image = figure.find("img")
    attributes = image.attributes if image else {}
    match = re.match(r"data:image/(svg|png|jpeg)(?:\+xml)?;base64,", attributes.get("src", ""))
    if not match:
        raise StepwiseError(
            "Each <figure> needs an <img> whose src is plot(kind) or a base64 data URI of a PNG or JPEG, "
            "so that the document stays one file."
        )
    return match[1], base64.b64decode(attributes["src"][match.end() :]), attributes.get("alt", "")
