"""The body as a tagged PDF, through Typst.

All text reaches Typst inside string literals, so none of it can be read as markup or code.
"""

import json
import re
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import typst

from stepwise_stats.errors import StepwiseError
from stepwise_stats.report import fonts
from stepwise_stats.report.writers import columns, equations, gaps
from stepwise_stats.report.writers.numbering import caption_of, in_contents, unfolded
from stepwise_stats.report.writers.page import MARGIN_MM, Document, asset, palette
from stepwise_stats.report.writers.tree import Node, picture

SERIF = "Libertinus Serif"
"""Comes inside Typst, so the default look is the same on every machine."""
_TABLE_PT = 9.2
_MOST_REVISIONS = 20
_SHORT_LISTING, _SHORT_FACTS = 30, 600
"""Up to these lines, and these characters, each stays on one page."""
_FORMULA_LINE = 0
"""Each term is a piece, since Typst would end a line with the next one's sign."""
_WRAPPERS = {"strong": "strong", "em": "emph", "code": "mono", "sub": "sub", "sup": "super"}
_WRAPPERS |= {"h1": "title", "header": "masthead"}
_SIDES = {False: "left", True: "right"}
_CLASSES = ("kicker", "lead", "note", "formula", "muted", "alert")
_LONG_WORD = re.compile(rf"(\S{{{columns.LONGEST_WORD + 1},}})")
_PIECE = re.compile(r"[^_:/.\[]{1,14}[_:/.\[]*|[_:/.\[]+")


def write(document: Document) -> bytes:
    style = document.style
    families, missing = fonts.families_for(document.body.text, style.font)
    if missing:
        raise StepwiseError(f"{fonts.describe(missing)}. A PDF would show boxes; .html and .docx would not.")
    remedies = gaps.Remedies(document.body)
    walker = _Walker(document, remedies.cuts)
    settings = {
        "title": _string(document.title),
        "running-title": _string(document.running_title),
        "author": _string(document.author) if document.author else "()",
        "date": f"datetime(year: {document.date.year}, month: {document.date.month}, day: {document.date.day})",
        "paper": _string({"letter": "us-letter"}.get(style.paper, style.paper)),
        "margin": f"{MARGIN_MM}mm",
        "fonts": _array(map(_string, families if style.font else [SERIF, *families[1:]])),
        # Other faces are larger on the body than Libertinus.
        "scale": "0.93" if style.font else "1",
        "table-size": f"{_TABLE_PT}pt",
        "logo": walker.image(*style.logo, "Logo", "height: 11mm") if style.logo else "none",
    }
    settings |= {name: f'rgb("{colour}")' for name, colour in palette(style).items()}
    house = ", ".join(f"{name}: {value}" for name, value in settings.items())
    folders = tuple(sorted({str(Path(fonts.installed()[family]).parent) for family in families}))
    with TemporaryDirectory() as folder:
        main = Path(folder, "main.typ")
        for attempt in range(_MOST_REVISIONS + 1):
            main.write_text(
                f"#let house = ({house})\n{asset('page.typ')}\n#{walker.content(document.body)}#read-marks()",
                encoding="utf-8",
            )
            if not attempt:
                for name, file in walker.files.values():
                    Path(folder, name).write_bytes(file)
            compiler = typst.Compiler(main, font_paths=_font_book(folders))
            marks = [gaps.Mark(*mark) for mark in json.loads(compiler.query("<marks>", field="value", one=True))]
            if not remedies.revise(marks, walker.rigid):
                break
        return cast(bytes, compiler.compile(pdf_standards=["a-2b"] if style.pdfa else []))


@cache
def _font_book(folders: tuple[str, ...]) -> typst.Fonts:
    return typst.Fonts(include_system_fonts=False, font_paths=list(folders))


def _string(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _switch(on: bool) -> str:
    return str(on).lower()


def _array(items: Iterable[str]) -> str:
    return "(" + "".join(f"{item}, " for item in items) + ")"


def _text(text: str) -> str:
    """Text whose long words may break: an empty box allows that, and adds no character to a copy."""
    if len(text) <= columns.LONGEST_WORD:
        return f"#{_string(text)}" if text else ""
    parts = _LONG_WORD.split(text)
    return "".join(
        "#box()".join(f"#{_string(piece)}" for piece in (_PIECE.findall(part) if position % 2 else [part]))
        for position, part in enumerate(parts)
        if part
    )


def _equation(piece: Node | str) -> str:
    if isinstance(piece, str):
        return _text(piece)
    full_size = _switch("displaystyle" in piece.attributes)
    return f"#maths({equations.as_typst(piece, _string)}, {_string(piece.text)}, full-size: {full_size})"


def _anchor(node: Node) -> str:
    return f"#label({_string(node.attributes['id'])})" if node.number else ""


class _Walker:
    """Turns each node into a Typst expression that calls the functions of page.typ.

    Releasing a block changes values in the source and never its shape, so Typst reuses most of its last layout.
    """

    def __init__(self, document: Document, released: Mapping[int, float]) -> None:
        """`released` has the cuts of the blocks that give way, and changes between attempts."""
        self.document, self.released = document, released
        self.files: dict[bytes, tuple[str, bytes]] = {}
        self.tables: dict[tuple[int, int | None], str] = {}
        """Most of the source, kept from one attempt to the next."""
        self.rigid = list(filter(self.is_rigid, document.body.find_all()))
        self.places = {id(node): place for place, node in enumerate(self.rigid)}
        flow = list(pairwise(gaps.flow(document.body)))
        self.contents_at_turn = any(one.has("turn") and other.tag == "nav" for one, other in flow)
        self.before_lines = {id(one) for one, other in flow if other.tag == "hr" and not other.attributes}
        """What is followed by a line to write on, and shares its page."""
        self.holder: int | None = None

    def mark(self) -> str:
        return f"#mark({'none' if self.holder is None else self.holder})"

    def content(self, node: Node) -> str:
        parts = (_text(c) if isinstance(c, str) else f"#{self.element(c)}" for c in node.children)
        ends_text = node.tag in ("p", "li", "dd") and not node.is_tied and not node.has("kicker")
        inner = f"[{''.join(parts)}{self.mark() * ends_text}]"
        for name in filter(node.has, _CLASSES) if node.attributes else ():
            inner = f"{name}({inner})"
        return inner

    def image(self, kind: str, image: bytes, alt: str, size: str) -> str:
        name, _ = self.files.setdefault(image, (f"image-{len(self.files)}.{kind}", image))
        return f"image({_string(name)}, alt: {_string(alt or 'Figure')}, {size})"

    def is_rigid(self, node: Node) -> bool:
        if node.tag == "aside" or (node.tag == "section" and node.has("keep")):
            could = columns.is_short(node)
        else:
            could = node.tag == "figure" or (node.tag == "pre" and node.text.count("\n") < _SHORT_LISTING)
        return could and id(node) not in self.released

    def element(self, node: Node) -> str:
        expression = self._held(node)
        return f"tied({expression})" if node.tag in ("table", "pre") and id(node) in self.before_lines else expression

    def _held(self, node: Node) -> str:
        if self.holder is not None or not self.is_rigid(node):
            return self.expression(node)
        self.holder = self.places[id(node)]
        expression, self.holder = self.expression(node), None
        return expression

    def expression(self, node: Node) -> str:
        match node.tag:
            case "br":
                return "linebreak()"
            case "bdi":
                return f"[\\u{{2068}}#{self.content(node)}\\u{{2069}}]"
            case "hr" if node.has("turn"):
                return f"[#turn({self._contents() if self.contents_at_turn else 'none'})#between({gaps.FORCED})]"
            case "hr" if node.has("page"):
                return f"[#pagebreak(weak: true)#between({gaps.FORCED})]"
            case "hr":
                return f"writing-line([{self.mark()}], sticky: {_switch(id(node) in self.before_lines)})"
            case "a":
                return f"link(label({_string(node.attributes['href'][1:])}), {self.content(node)})"
            case "p":
                return (
                    f"paragraph({self.content(node)}, sticky: {_switch(node.is_tied or id(node) in self.before_lines)})"
                )
            case "details":
                return self.content(unfolded(node))
            case "summary":
                return f"paragraph(strong({self.content(node)}), sticky: true)"
            case "math":
                return f"[{''.join(map(_equation, equations.pieces(node, _FORMULA_LINE)))}]"
            case "aside":
                return f"panel({self.content(node)}, breakable: {_switch(not self.is_rigid(node))})"
            case "section" if node.has("keep"):
                return f"keep({self.content(node)}, breakable: {_switch(not self.is_rigid(node))})"
            case "pre":
                lines = _array(f"[{_text(line)}{self.mark()}]" for line in node.text.splitlines())
                return f"listing({lines}, breakable: {_switch(not self.is_rigid(node))})"
            case "h2" | "h3":
                level = int(node.tag[1]) - 1
                return f"[#place.flush()#head({level}, {_string(node.number)}, {self.content(node)}){_anchor(node)}]"
            case "ul" | "ol" | "dl":
                kind = {"ul": "list", "ol": "enum", "dl": "tiles" if node.has("tiles") else "facts"}[node.tag]
                whole = ", breakable: false" * (kind == "facts" and len(node.text) < _SHORT_FACTS)
                return f"{kind}(..{_array(map(self.content, node.elements))}{whole})"
            case "nav":
                return "[]" if self.contents_at_turn else self._contents()
            case "figure":
                image = self.image(*picture(node), "width: 100%")
                cut = self.released.get(id(node))
                remedy = f"floats: {_switch(cut == 0)}, cut: {cut or 0:.4f}"
                return f"plate({image}, {self._caption(node)}, [{self.mark()}], {remedy})"
            case "table":
                if (key := (id(node), self.holder)) not in self.tables:
                    self.tables[key] = self._table(columns.with_notes_below(node))
                return self.tables[key]
            case _:
                return f"{_WRAPPERS.get(node.tag, '')}({self.content(node)})"

    def _contents(self) -> str:
        entries = (
            _array(map(_string, [h.attributes["id"], h.number, h.text])) for h in in_contents(self.document.body)
        )
        return f"contents({_array(entries)})"

    def _caption(self, node: Node) -> str:
        caption = caption_of(node)
        return f"{self.content(caption)}, {_string(node.attributes['id'])}" if caption else "none, none"

    def _table(self, table: Node) -> str:
        shares, shrink = columns.fit(table, self.document.text_width_pt / (0.48 * _TABLE_PT))
        heads, rows, tied = table.rows("thead"), table.rows("tbody"), columns.ties(table)
        right = columns.numeric(table)
        head = [item for row in heads for item in [*self._cells(row, right, heading=True), "tie(1)"]]
        if head and table.number and not all(tied):
            head[len(heads[0].elements)] = f"head-mark({_string(table.attributes['id'])}, {table.number})"
        notes = table.notes
        lines = [self._cells(row, right, marked=row is rows[-1]) for row in rows]
        lines += [[f"table-note({len(shares)}, [#{self.content(note)}{self.mark()}])"] for note in notes]
        tied = [*tied, *[True] * len(notes)][: len(lines) - 1]
        cells, start = [], 0
        for end in (place + 1 for place, on in enumerate([*tied, False][: len(lines)]) if not on):
            cells += [*lines[start], f"tie({end - start})", *(cell for line in lines[start + 1 : end] for cell in line)]
            start = end
        widths = _array(f"{100 * share:.3f}%" for share in shares)
        return (
            f"sheet({self._caption(table)}, {widths}, {_array(_SIDES[own] for own in right)}, {_array(head)}, "
            f"{_array(cells)}, {len(heads)}, {len(rows)}, shrink: {shrink:.3f})"
        )

    def _cells(self, row: Node, right: list[bool], heading: bool = False, marked: bool = False) -> list[str]:
        """`right` has each column's alignment. A cell with nothing of its own is bare, which Typst sets faster."""
        cells: list[str] = []
        has_blank = any(cell.has("blank") for cell in row.elements)
        of_row = {
            "fill: house.tint": row.has("chosen") or row.has("shaded"),
            "inset: (y: 1.2em)": row.has("tall"),
            "inset: (y: 0.62em)": has_blank and not row.has("tall"),
            "inset: (top: 0.1em), stroke: (top: none)": row.has("remark"),
        }
        shared, muted = [text for text, used in of_row.items() if used], row.has("muted")
        for column, cell in columns.placed(row):
            body = self.content(cell)
            body = f"[#{body}#hide({_string(cell.padding)})]" if cell.padding else body
            body = f"muted({body})" if muted else body
            body = f"strong({body})" if heading or row.is_bold(cell) else body
            body = f"[#{body}{self.mark()}]" if marked and not cells else body
            body = f"pad(left: 0.9em, {body})" if cell.has("indent") else body
            settings = [f"colspan: {cell.span}"] * (cell.span > 1) + shared
            if heading or cell.has("num") != right[column]:
                settings.append(f"align: {_SIDES[cell.has('num')]}{' + bottom' * heading}")
            if has_blank and cell.has("blank"):
                settings.append("stroke: (left: 0.3pt + house.rule)")
            cells.append(f"table.cell({', '.join(settings)}, {body})" if settings else body)
        return cells
