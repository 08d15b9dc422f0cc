"""The body as a Word document with real headings, captions, fields and editable tables."""

import datetime
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import cache
from typing import Any

import docx
from docx.enum.table import WD_CELL_VERTICAL_ALIGNMENT
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Mm, Pt
from docx.table import _Cell

from stepwise_stats.errors import StepwiseError
from stepwise_stats.report import fonts
from stepwise_stats.report.content import PAPERS_MM
from stepwise_stats.report.writers import columns, equations
from stepwise_stats.report.writers.numbering import CAPTIONED, caption_of, in_contents, unfolded
from stepwise_stats.report.writers.page import INK, MARGIN_MM, RULE, Document
from stepwise_stats.report.writers.tree import Node, picture
from stepwise_stats.report.writers.word_styles import KEY_FIGURE_PT, TABLE_PT, border, define_styles, shading, xml

_STYLES = {"h1": "Title", "h2": "Heading 1", "h3": "Heading 2", "pre": "Code", "hr": "Writing Line"}
_PARAGRAPH_CLASSES = ("kicker", "lead", "note", "formula")
_FORMULA_LINE = 56
_DIGIT_EM = 0.53
"""The unit of a column's width."""
_TALLEST_FIGURE_PT = 580
_FONT_SWITCHES = {"strong": "bold", "summary": "bold", "em": "italic", "sub": "subscript", "sup": "superscript"}


def write(document: Document) -> bytes:
    walker = _Walker(document)
    walker.set_up_page()
    walker.blocks(document.body, walker.word)
    file = io.BytesIO()
    walker.word.save(file)
    return file.getvalue()


def _widest_ems(word: str, bold: bool) -> float:
    """In DejaVu Sans, the widest of the usual substitutes. Word breaks a word that does not fit its cell."""
    return 1.02 * fonts.ems(word, bold=bold)


@cache
def _properties(style_id: str, kept_with_next: bool) -> Any:
    return xml("pPr", f'<w:pStyle w:val="{style_id}"/>{"<w:keepNext/>" * kept_with_next}')


def _begin_field(paragraph: Any, instruction: str) -> None:
    parts = [xml("fldChar", fldCharType="begin"), xml("instrText", instruction)]
    for part in [*parts, xml("fldChar", fldCharType="separate")]:
        paragraph.add_run()._r.append(part)


def _end_field(paragraph: Any) -> None:
    paragraph.add_run()._r.append(xml("fldChar", fldCharType="end"))


class _Walker:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.word: Any = docx.Document()
        self.styles = define_styles(self.word, document)
        anchors = (node.attributes["id"] for node in document.body.find_all() if node.number)
        self.bookmarks = {anchor: position for position, anchor in enumerate(anchors, start=1)}
        self.new_page = False
        self.keeping = False

    def set_up_page(self) -> None:
        document, section, about = self.document, self.word.sections[0], self.word.core_properties
        section.page_width, section.page_height = map(Mm, PAPERS_MM[document.style.paper])
        section.left_margin = section.right_margin = Mm(MARGIN_MM)
        section.top_margin, section.bottom_margin = Mm(MARGIN_MM - 4), Mm(MARGIN_MM - 2)
        about.title, about.author = document.title[:255], document.author[:255]
        about.comments = about.last_modified_by = ""
        about.created = about.modified = datetime.datetime.combine(document.date, datetime.time())
        # Otherwise Word opens the file in its compatibility mode.
        (mode,) = self.word.settings.element.xpath("//w:compatSetting[@w:name='compatibilityMode']")
        mode.set(qn("w:val"), "15")
        footer = section.footer.paragraphs[0]
        footer.add_run(f"{document.running_title}\tPage ")
        self.field(footer, "PAGE", "1")
        footer.add_run(" of ")
        self.field(footer, "NUMPAGES", "1")
        if document.style.logo:
            self.image(self.paragraph(self.word, "Figure"), document.style.logo[1], "Logo", height=Mm(11))

    def blocks(self, node: Node, into: Any) -> None:
        for child in node.elements:
            self.block(child, into)

    def block(self, node: Node, into: Any) -> None:
        match node.tag:
            case "section" if node.has("keep") and columns.is_short(node):
                with self.kept_together():
                    self.blocks(node, into)
            case "header" | "section" | "details":
                self.blocks(unfolded(node) if node.tag == "details" else node, into)
            case "hr" if node.has("page") or node.has("turn"):
                self.new_page = True
            case "aside":
                cell = self.grid(into, "Panel", [1], 1)[0][0]
                if not columns.is_short(node):
                    cell._tc.getparent().trPr.clear()
                self.blocks(node, cell)
                cell._tc.remove(cell.paragraphs[0]._p)
                self.paragraph(into if node.elements else cell, "Gap")
            case "ul" | "ol":
                self.items(node, into)
            case "dl":
                self.pairs(node, into)
            case "nav":
                self.contents(into)
            case "figure":
                kind, image, alt = picture(node)
                if kind == "svg":
                    raise StepwiseError("Word cannot show the template's SVG image. Use a PNG or JPEG.")
                self.image(self.paragraph(into, "Figure"), image, alt, width=Pt(self.document.text_width_pt))
                self.caption(node, into)
            case "table":
                self.table(columns.with_notes_below(node), into)
            case _:
                style = next(filter(node.has, _PARAGRAPH_CLASSES), "normal").title()
                paragraph = self.paragraph(into, _STYLES.get(node.tag, style))
                if node.is_tied:
                    paragraph.paragraph_format.keep_with_next = True
                with self.bookmarked(paragraph, node):
                    self.run(paragraph, f"{node.number}\u2002" if node.number else "")
                    self.inline(node, paragraph)

    @contextmanager
    def kept_together(self) -> Iterator[None]:
        """Tie each paragraph made inside to the next, except the last."""
        outer, self.keeping = self.keeping, True
        yield
        self.keeping = outer
        if not outer:
            self.last.paragraph_format.keep_with_next = False

    def paragraph(self, into: Any, style: str) -> Any:
        paragraph = self.styled(into.add_paragraph(), style)
        if self.new_page:
            paragraph.paragraph_format.page_break_before, self.new_page = True, False
        return paragraph

    def styled(self, paragraph: Any, style: str) -> Any:
        """Of a new paragraph. Copying its properties is several times faster than setting them through python-docx."""
        paragraph._p.insert(0, deepcopy(_properties(self.styles[style], self.keeping)))
        self.last = paragraph
        return paragraph

    def run(self, paragraph: Any, text: str, style: str | None = None, **font: Any) -> None:
        if text:
            run = paragraph.add_run(text)
            if style:
                run._r.style = self.styles[style]
            for name, value in font.items():
                setattr(run.font, name, value)

    def inline(self, node: Node, paragraph: Any, **look: Any) -> None:
        if node.tag in _FONT_SWITCHES:
            look[_FONT_SWITCHES[node.tag]] = True
        for name, used in (("Muted", node.has("muted")), ("Alert", node.has("alert"))):
            look |= {"style": name} if used else {}
        look |= {"style": "Inline Code"} if node.tag == "code" else {}
        for child in node.children:
            if isinstance(child, str) or child.tag == "br":
                self.run(paragraph, child if isinstance(child, str) else "\n", **look)
            elif child.tag == "math":
                self.formula(child, paragraph, alone=node.tag == "p" and node.text == child.text)
            elif child.tag == "a":
                with self.linked(paragraph, child.attributes["href"][1:]):
                    self.inline(child, paragraph, **look)
            else:
                self.inline(child, paragraph, **look)
        if node.tag == "bdi":  # Word has no isolates, but obeys this mark.
            self.run(paragraph, "\N{LEFT-TO-RIGHT MARK}", **look)

    def formula(self, node: Node, paragraph: Any, alone: bool) -> None:
        pieces = list(equations.pieces(node, _FORMULA_LINE))
        for piece in pieces:
            if isinstance(piece, str):
                self.run(paragraph, piece)
                continue
            markup = f"<m:oMath {nsdecls('m', 'w')}>{equations.as_omml(piece)}</m:oMath>"
            if alone and len(pieces) == 1:
                left = '<m:oMathParaPr><m:jc m:val="left"/></m:oMathParaPr>'
                markup = f"<m:oMathPara {nsdecls('m')}>{left}{markup}</m:oMathPara>"
            paragraph._p.append(parse_xml(markup))

    def field(self, paragraph: Any, instruction: str, shown: str, style: str | None = None) -> None:
        _begin_field(paragraph, instruction)
        self.run(paragraph, shown, style)
        _end_field(paragraph)

    @contextmanager
    def bookmarked(self, paragraph: Any, node: Node) -> Iterator[None]:
        mark = self.bookmarks[node.attributes["id"]] if node.number else None
        if mark:
            paragraph._p.append(xml("bookmarkStart", id=mark, name=f"_Ref{mark}"))
        yield
        if mark:
            paragraph._p.append(xml("bookmarkEnd", id=mark))

    @contextmanager
    def linked(self, paragraph: Any, anchor: str) -> Iterator[None]:
        start = len(paragraph._p)
        yield
        link = xml("hyperlink", anchor=f"_Ref{self.bookmarks[anchor]}")
        link.extend(paragraph._p[start:])
        paragraph._p.append(link)

    def image(self, paragraph: Any, image: bytes, alt: str, **size: Any) -> None:
        shape = paragraph.add_run().add_picture(io.BytesIO(image), **size)
        factor = min(1, _TALLEST_FIGURE_PT / shape.height.pt)
        shape.width, shape.height = round(shape.width * factor), round(shape.height * factor)
        inline = shape._inline
        inline.docPr.set("descr", alt)
        # Left unset, LibreOffice pads the sides, and a full-width picture runs into the margin.
        inline.attrib.update({"distL": "0", "distR": "0"})

    def caption(self, node: Node, into: Any) -> None:
        if caption := caption_of(node):
            paragraph, kind = self.paragraph(into, "Caption"), CAPTIONED[node.tag]
            paragraph.paragraph_format.keep_together = True
            if node.tag == "table":
                paragraph.paragraph_format.keep_with_next = True
            else:
                paragraph.paragraph_format.space_before, paragraph.paragraph_format.space_after = Pt(2), Pt(8)
            with self.bookmarked(paragraph, node):
                self.run(paragraph, f"{kind} ", "Label")
                self.field(paragraph, f"SEQ {kind} \\* ARABIC", node.number, "Label")
            self.run(paragraph, ". ", "Label")
            self.inline(caption, paragraph)

    def contents(self, into: Any) -> None:
        """A contents field. Only Word's layout knows the page numbers, which it fills in on updating."""
        self.run(self.paragraph(into, "Kicker"), "Contents")
        headings = in_contents(self.document.body)
        for heading in headings:
            paragraph, anchor = self.paragraph(into, "toc 1"), heading.attributes["id"]
            if heading is headings[0]:
                _begin_field(paragraph, 'TOC \\o "1-1" \\h')
            with self.linked(paragraph, anchor):
                self.run(paragraph, f"{heading.number}\t{heading.text}\t")
                self.field(paragraph, f"PAGEREF _Ref{self.bookmarks[anchor]} \\h", " ")
            if heading is headings[-1]:
                _end_field(paragraph)

    def items(self, node: Node, into: Any) -> None:
        style = "List Number" if node.tag == "ol" else "List Bullet"
        # Each list is a numbering of its own, so that it starts again from 1.
        numbering = self.word.part.numbering_part.element
        stock = numbering.num_having_numId(self.word.styles[style].element.pPr.numPr.numId.val)
        own = numbering.add_num(stock.abstractNumId.val)
        own.add_lvlOverride(0).add_startOverride(1)
        for item in node.elements:
            paragraph = self.paragraph(into, style)
            paragraph._p.get_or_add_pPr().get_or_add_numPr().get_or_add_numId().val = own.numId
            self.inline(item, paragraph)

    def room(self, into: Any) -> float:
        return self.document.text_width_pt - (0 if into is self.word else 16)

    def grid(self, into: Any, style: str, shares: Sequence[float], rows: int) -> list[list[Any]]:
        """The cells of a new table across the page, whose rows do not split."""
        if self.new_page:
            self.paragraph(into, "Gap")
        table = into.add_table(1, len(shares))
        table._tbl.tblStyle_val, table.autofit = style, False
        for column, cell, share in zip(table.columns, table.rows[0].cells, shares, strict=True):
            column.width = cell.width = Pt(share * self.room(into))
        first = table._tbl.tr_lst[0]
        first.get_or_add_trPr().append(xml("cantSplit"))
        table._tbl.extend(deepcopy(first) for _ in range(rows - 1))
        return [[_Cell(cell, table) for cell in row.tc_lst] for row in table._tbl.tr_lst]

    def pairs(self, node: Node, into: Any) -> None:
        names, values = node.elements[::2], node.elements[1::2]
        if not names:
            return
        if node.has("tiles"):
            cells = self.grid(into, "Tiles", [1 / len(names)] * len(names), 1)[0]
            ems = max(_widest_ems(word, True) for value in values for word in value.text.split(" "))
            size = int((cells[0].width.pt - 8) / max(ems, 1))
            for cell, name, value in zip(cells, names, values, strict=True):
                look = {"size": Pt(size)} if size < KEY_FIGURE_PT else {}
                self.inline(value, self.styled(cell.paragraphs[0], "Key Figure"), **look)
                self.inline(name, self.paragraph(cell, "Table Text"), style="Muted")
        else:
            rows = self.grid(into, "Facts", [0.22, 0.78], len(names))
            with self.kept_together():
                for (left, right), name, value in zip(rows, names, values, strict=True):
                    self.inline(name, self.styled(left.paragraphs[0], "Table Text"), style="Muted")
                    self.inline(value, self.styled(right.paragraphs[0], "Table Text"))
            left.paragraphs[0].paragraph_format.keep_with_next = self.keeping
        self.paragraph(into, "Gap")

    def table(self, node: Node, into: Any) -> None:
        shares, shrink = columns.fit(
            node, self.room(into) / (_DIGIT_EM * TABLE_PT), lambda word, bold: _widest_ems(word, bold) / _DIGIT_EM
        )
        head, body, notes = node.rows("thead"), node.rows("tbody"), node.notes
        self.caption(node, into)
        rows, tied, outer = head + body, [True] * len(head) + columns.ties(node), self.keeping
        for position, (row, cells) in enumerate(zip(rows, self.grid(into, "Ruled", shares, len(rows) or 1))):  # noqa: B905
            self.keeping = outer or (bool(notes) if row is rows[-1] else tied[position])
            if position < len(head):
                cells[0]._tc.getparent().trPr.append(xml("tblHeader"))
            self.row(row, cells, shrink, heading=position < len(head))
        self.keeping = outer
        for note in notes:
            self.inline(note, paragraph := self.paragraph(into, "Note"))
            paragraph.paragraph_format.keep_together = True
        if not notes:
            self.paragraph(into, "Gap")

    def row(self, row: Node, cells: list[Any], shrink: float, heading: bool) -> None:
        look: dict[str, Any] = {"size": Pt(int(2 * TABLE_PT * shrink) / 2)} if shrink < 1 else {}
        look |= {"style": "Muted"} if row.has("muted") else {}
        for column, node in columns.placed(row):
            cell = cells[column]
            for covered in cells[column + 1 : column + node.span]:
                cell.width += covered.width
                cell._tc.grid_span += 1
                covered._tc.getparent().remove(covered._tc)
            own = look | ({"bold": True} if heading or row.is_bold(node) else {})
            if heading:
                cell._tc.tcPr.append(xml("tcBorders", border("bottom", INK, 4)))
                cell.vertical_alignment = WD_CELL_VERTICAL_ALIGNMENT.BOTTOM
            elif row.has("remark") and not row.has("shaded"):
                cell._tc.tcPr.append(xml("tcBorders", '<w:top w:val="nil"/>'))
            elif node.has("blank"):
                cell._tc.tcPr.append(xml("tcBorders", border("left", RULE, 2)))
            elif row.has("chosen") or row.has("shaded"):
                cell._tc.tcPr.append(shading(self.document.style.tint()))
            paragraph = self.styled(cell.paragraphs[0], "Table Number" if node.has("num") else "Table Text")
            layout = paragraph.paragraph_format
            if node.padding:
                layout.right_indent = Pt(0.556 * TABLE_PT * shrink * columns.width_of(node.padding))
            if node.has("indent"):
                layout.left_indent = Pt(8)
            if row.has("tall") or node.has("blank"):
                layout.space_before = layout.space_after = Pt(8 if row.has("tall") else 2)
            self.inline(node, paragraph, **own)
