"""The writers, on bodies that have nothing to do with selection."""

import datetime
import io
from html import escape

import docx
import pypdf
import pytest
from PIL import Image

from stepwise_stats.errors import StepwiseError
from stepwise_stats.report.content import read_content
from stepwise_stats.report.writers import html, pdf, word
from stepwise_stats.report.writers.page import Document, prepare

ROWS = "".join(f'<tr><td>row {i}</td><td class="num">{i}.5</td></tr>' for i in range(120))
BODY = f"""
<header><h1>Tides</h1></header><nav></nav>
<h2>Heights</h2><p>See <a href="#long"></a> and <a href="#more"></a>.</p>
<table id="long"><caption>Every reading</caption>
<thead><tr><th>Station</th><th class="num">Metres</th></tr></thead><tbody>{ROWS}</tbody></table>
<h2 class="appendix" id="more">Instruments</h2><h3>Gauges</h3>
"""


def document(body=BODY, **style):
    return Document(prepare(body), read_content({"style": style}).style, "", datetime.date(2026, 3, 31))


def read_pdf(written):
    return pypdf.PdfReader(io.BytesIO(written))


def test_a_pdf_has_tags_bookmarks_page_counts_and_repeated_headers():
    reader = read_pdf(pdf.write(document()))
    pages = [page.extract_text() for page in reader.pages]
    assert len(pages) >= 3
    for number, text in enumerate(pages, start=1):
        assert f"Page {number} of {len(pages)}" in text
        assert "Station" in text or "row " not in text
    assert "/StructTreeRoot" in reader.trailer["/Root"]
    assert [entry.title.split() for entry in reader.outline if not isinstance(entry, list)] == [
        ["1", "Heights"],
        ["A", "Instruments"],
    ]
    assert "See Table 1 and Appendix A." in " ".join(pages[0].split())


def test_pdfa_is_written_only_on_request():
    def claims_pdfa(**style):
        return b"pdfaid:part" in read_pdf(pdf.write(document(**style))).xmp_metadata.stream.get_data()

    assert claims_pdfa(pdfa=True)
    assert not claims_pdfa()


def test_word_has_real_headings_captions_fields_and_tables():
    written = docx.Document(io.BytesIO(word.write(document())))
    styles = {" ".join(p.text.split()): p.style.name for p in written.paragraphs if p.style.name != "toc 1"}
    assert styles["Tides"] == "Title"
    assert styles["1 Heights"] == styles["A Instruments"] == "Heading 1"
    assert styles["A.1 Gauges"] == "Heading 2"
    assert styles["Table 1. Every reading"] == "Caption"
    (table,) = written.tables
    assert [cell.text for cell in table.rows[120].cells] == ["row 119", "119.5"]
    assert len(table._tbl.xpath(".//w:tblHeader")) == 1
    fields = written.element.xpath("//w:instrText/text()")
    assert {field.split()[0] for field in fields} == {"TOC", "PAGEREF", "SEQ"}
    assert written.sections[0].footer._element.xpath("//w:instrText/text()") == ["PAGE", "NUMPAGES"]


def test_the_house_style_reaches_every_format(tmp_path):
    Image.new("RGB", (60, 20), "#7a1fa2").save(tmp_path / "logo.png")
    styled = document(accent="#7A1FA2", font="DejaVu Serif", paper="Letter", logo=tmp_path / "logo.png")

    page = html.write(styled).decode()
    assert all(part in page for part in ("#7a1fa2", '"DejaVu Serif"', "size: letter", "data:image/png"))

    first = read_pdf(pdf.write(styled)).pages[0]
    assert (first.mediabox.width, first.mediabox.height) == (612, 792)
    assert first.images[0].image.size == (60, 20)
    assert all("DejaVuSerif" in font["/BaseFont"] for font in first["/Resources"]["/Font"].values())
    painted = [operands for operands, name in first.get_contents().operations if name in (b"scn", b"rg")]
    assert [0x7A, 0x1F, 0xA2] in [[round(255 * channel) for channel in colour] for colour in painted]

    written = docx.Document(io.BytesIO(word.write(styled)))
    assert written.sections[0].page_width.inches == 8.5
    assert str(written.styles["Heading 1"].font.color.rgb) == "7A1FA2"
    assert written.styles["Normal"].font.name == "DejaVu Serif"
    assert len(written.inline_shapes) == 1


@pytest.mark.parametrize("text", ['#import "x": *', '"]); panic(\\', "$x$ *a* _b_ @c <d> // e", "= a -- b ~c"])
def test_typst_markup_stays_text(text):
    written = read_pdf(pdf.write(document(f"<p>{escape(text)}</p>")))
    assert text in written.pages[0].extract_text()


def test_a_long_word_wraps_inside_the_page_and_copies_whole():
    name = "abcdefghij" * 30
    lines = read_pdf(pdf.write(document(f"<p>{name}</p>"))).pages[0].extract_text().splitlines()[:-1]
    assert len(lines) >= 3
    assert "".join(lines).replace(" ", "") == name


def test_a_character_that_the_main_fonts_lack_is_taken_from_another():
    first = read_pdf(pdf.write(document("<p>\U0001d49c</p>"))).pages[0]
    assert "\U0001d49c" in first.extract_text()


def test_a_character_that_no_font_has_is_named_instead_of_drawn_as_a_box():
    with pytest.raises(StepwiseError, match=r"No installed font can draw U\+10FFFD"):
        pdf.write(document("<p>\U0010fffd</p>"))


def test_a_reference_to_a_dropped_part_says_so():
    written = read_pdf(pdf.write(document('<p>See <a href="#gone"></a>.</p>')))
    assert "See a part left out of this document." in written.pages[0].extract_text()


def test_decimal_points_line_up():
    cells = "".join(f'<tr><td class="num">{text}</td></tr>' for text in ["1,200", "0.5", "−0.125"])
    table = prepare(f"<table><tbody>{cells}</tbody></table>")
    assert [cell.padding for cell in table.find_all("td")] == [".000", "00", ""]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("<script>1</script>", "<script> in <body>"),
        ("<p><table></table></p>", "<table> in <p>"),
        ('<p style="color: red">a</p>', "attribute 'style'"),
        ("<p>a", "never closes <p>"),
        ("<p>a</em></p>", "</em> where <p> is open"),
        ("loose words", "'loose words' directly in <body>"),
        ('<p><a href="other.html"></a></p>', "links to 'other.html'"),
        ('<figure><img src="chart.png"></figure>', "data URI"),
    ],
)
def test_a_body_that_one_format_could_not_show_is_refused(body, message):
    with pytest.raises(StepwiseError, match=message):
        prepare(body)
