"""The named styles of a Word document, so that a co-author's additions look like the rest."""

from typing import Any

from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH, WD_TAB_ALIGNMENT
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Pt, RGBColor

from stepwise_stats.report.writers.page import ALERT, INK, MUTED, RULE, Document

# Every system has Arial, or a twin of the same widths.
SANS, MONO = "Arial", "Consolas"
TEXT_PT, TABLE_PT, KEY_FIGURE_PT = 9.5, 8.5, 16
_CODE_GREY = "#f4f5f7"


def xml(tag: str, inner: str = "", **attributes: object) -> Any:
    """One WordprocessingML element. Only our own constants go in, never the user's text."""
    settings = "".join(f' w:{name}="{value}"' for name, value in attributes.items())
    return parse_xml(f"<w:{tag} {nsdecls('w')}{settings}>{inner}</w:{tag}>")


def border(side: str, colour: str, eighths: int, space: int = 0) -> str:
    return f'<w:{side} w:val="single" w:sz="{eighths}" w:space="{space}" w:color="{colour[1:]}"/>'


def shading(colour: str) -> Any:
    return xml("shd", val="clear", color="auto", fill=colour[1:])


def define_styles(word: Any, document: Document) -> dict[str, str]:
    """Define the styles, and return each one's id by its name."""
    accent, tint, font = document.style.accent, document.style.tint(), document.style.font or SANS
    # Name: size, colour, bold, space before, space after, kept with the next paragraph.
    paragraphs = {
        "Normal": (TEXT_PT, INK, False, 0, 6, False),
        "Title": (19, INK, True, 0, 4, True),
        "Heading 1": (12.5, accent, True, 14, 5, True),
        "Heading 2": (10.5, INK, True, 12, 3, True),
        "Caption": (8.5, INK, False, 8, 4, False),
        "List Bullet": (TEXT_PT, INK, False, 0, 3, False),
        "List Number": (TEXT_PT, INK, False, 0, 3, False),
        "Footer": (8, MUTED, False, 0, 0, False),
        "toc 1": (TEXT_PT, INK, False, 0, 1, False),
        "Kicker": (8, accent, True, 0, 2, True),
        "Lead": (11, INK, False, 2, 6, False),
        "Note": (8, MUTED, False, 3, 8, False),
        "Formula": (TEXT_PT, INK, False, 2, 6, False),
        "Code": (8, INK, False, 4, 8, False),
        "Figure": (9, INK, False, 8, 0, True),
        "Writing Line": (TEXT_PT, INK, False, 10, 0, False),
        "Table Text": (TABLE_PT, INK, False, 0, 0, False),
        "Table Number": (TABLE_PT, INK, False, 0, 0, False),
        "Key Figure": (KEY_FIGURE_PT, accent, True, 0, 0, False),
        "Gap": (4, INK, False, 0, 2, False),
    }
    styles: dict[str, Any] = {}
    for name, (size, colour, bold, before, after, kept) in paragraphs.items():
        if name in word.styles:
            style = word.styles[name]
            # The stock styles take their fonts from a theme, which would override ours.
            for stock in style.element.xpath("w:rPr | w:pPr/w:pBdr | w:pPr/w:contextualSpacing | w:pPr/w:tabs"):
                stock.getparent().remove(stock)
        else:
            style = word.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH, builtin=name == "toc 1")
            style.base_style = styles["Normal"]
        # Schema order puts borders and shading ahead of spacing, so they go in first.
        if name == "Code":
            padding = "".join(border(side, _CODE_GREY, 4, 4) for side in ("top", "left", "bottom", "right"))
            style.element.get_or_add_pPr().extend([xml("pBdr", padding), shading(_CODE_GREY)])
        if name == "Writing Line":
            lines = border("bottom", RULE, 4) + border("between", RULE, 4)
            style.element.get_or_add_pPr().append(xml("pBdr", lines))
        style.font.name = MONO if name == "Code" else font
        style.font.size, style.font.bold, style.font.color.rgb = Pt(size), bold, _rgb(colour)
        # Hebrew and Arabic take their size and weight from settings of their own.
        style.font.cs_bold = bold
        style.element.rPr.sz.addnext(xml("szCs", val=round(2 * size)))
        layout = style.paragraph_format
        layout.space_before, layout.space_after, layout.keep_with_next = Pt(before), Pt(after), kept
        layout.line_spacing, layout.widow_control = 1.08 if size == TEXT_PT else 1, True
        styles[name] = style
    styles["Kicker"].font.all_caps = True
    styles["Table Number"].paragraph_format.alignment = WD_ALIGN_PARAGRAPH.RIGHT
    styles["Code"].paragraph_format.left_indent = styles["Code"].paragraph_format.right_indent = Pt(4.5)
    styles["Formula"].paragraph_format.left_indent = Pt(18)
    styles["toc 1"].paragraph_format.tab_stops.add_tab_stop(Pt(18))
    for name in ("toc 1", "Footer"):
        stops = styles[name].paragraph_format.tab_stops
        stops.add_tab_stop(Pt(document.text_width_pt), WD_TAB_ALIGNMENT.RIGHT)
    for name, colour in {"Label": accent, "Muted": MUTED, "Alert": ALERT, "Inline Code": MUTED}.items():
        style = styles[name] = word.styles.add_style(name, WD_STYLE_TYPE.CHARACTER)
        style.font.color.rgb, style.font.bold = _rgb(colour), True if colour != MUTED else None
    styles["Inline Code"].font.name, styles["Inline Code"].font.size = MONO, Pt(8)
    _define_table_styles(word, accent, tint)
    return {name: style.style_id for name, style in styles.items()}


def _define_table_styles(word: Any, accent: str, tint: str) -> None:
    ruled = border("top", INK, 6) + border("bottom", INK, 6) + border("insideH", RULE, 2)
    for name, borders, across, down in (
        ("Ruled", ruled, 70, 30),
        ("Facts", "", 0, 25),
        ("Tiles", border("top", RULE, 4) + border("bottom", RULE, 4), 0, 40),
        ("Panel", border("left", accent, 18), 160, 70),
    ):
        margins = "".join(
            f'<w:{side} w:w="{width}" w:type="dxa"/>'
            for side, width in (("top", down), ("left", across), ("bottom", down), ("right", across or 140))
        )
        style = word.styles.add_style(name, WD_STYLE_TYPE.TABLE).element
        style.append(xml("tblPr", f"<w:tblBorders>{borders}</w:tblBorders><w:tblCellMar>{margins}</w:tblCellMar>"))
        if name == "Panel":
            style.append(xml("tcPr"))
            style[-1].append(shading(tint))


def _rgb(colour: str) -> RGBColor:
    return RGBColor.from_string(colour[1:].upper())
