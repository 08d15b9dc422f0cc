"""Where pages and lines break: in the laid-out PDF, and in Word with a font that the reader lacks."""

import io
import re
import shutil
import subprocess
from pathlib import Path

import docx
import matplotlib
import pypdf
import pytest
from PIL import Image, ImageFont

from stepwise_stats.report.writers import pdf, word
from stepwise_stats.report.writers.tree import data_uri
from tests.report.test_writers import document, read_pdf

TOP, FOOT = 788, 60
"""Of the text of an A4 page, in points from its foot."""


def lines_of(page):
    """(height, text) from the top, without the footer."""
    found = {}

    def note(text, outer, inner, *_):
        height = round(inner[5] * outer[3] + outer[5])
        if text.strip() and height > FOOT - 8:
            found[height] = found.get(height, "") + text.strip("\n")

    page.extract_text(visitor_text=note)
    return [(height, " ".join(text.split())) for height, text in sorted(found.items(), reverse=True)]


def filler(count):
    return "".join(f"<p>Words of paragraph {i}.</p>" for i in range(count))


def table(groups, rows):
    body = "".join(
        f'<tr class="group"><td colspan="2">Group {group}</td></tr>' * (groups > 1)
        + "".join(f'<tr><td>Row {row}</td><td class="num">1.5</td></tr>' for row in range(rows))
        for group in range(groups)
    )
    head = '<thead><tr><th>Column</th><th class="num">Metres</th></tr></thead>'
    note = '<tfoot><tr><td colspan="2">Note on the rows.</td></tr></tfoot>'
    return f"<table><caption>Readings</caption>{head}<tbody>{body}</tbody>{note}</table>"


def figure(height):
    Image.new("RGB", (100, height), "grey").save(file := io.BytesIO(), "png")
    return f'<figure><img src="{data_uri("png", file.getvalue())}"><figcaption>Chart</figcaption></figure>'


def at_every_offset(part, offsets):
    return '<hr class="page">'.join(f"<p>Start</p>{filler(offset)}{part}<p>End</p>" for offset in offsets)


@pytest.mark.parametrize("part", [table(1, 4), table(1, 12), table(5, 3)], ids=["short", "long", "grouped"])
def test_no_heading_row_or_note_is_stranded_wherever_the_page_ends(part):
    offsets = [f"{'<br>.' * nudge}" for nudge in range(3)]
    body = '<hr class="page">'.join(
        at_every_offset(f"<p>.{o}</p><h2>Heading</h2>{part}", range(22, 40)) for o in offsets
    )
    broken = 0
    for page in read_pdf(pdf.write(document(body))).pages:
        texts = [text for _, text in lines_of(page)]
        rows = sum(text.startswith(("Row", "Group")) for text in texts)
        assert not re.search("Heading|Readings|Column|Group", texts[-1]), texts
        assert rows >= 3 or not any(re.search("Heading|Readings|Column|Row|Note", text) for text in texts), texts
        assert not (texts[-1].startswith("Row") and texts[-2].startswith("Group")), texts
        broken += (goes_on := "continued" in texts[0])
        assert goes_on == (bool(rows) and not any("Readings" in text for text in texts)), texts
    assert bool(broken) == (part.count("Row") > 4)


@pytest.mark.parametrize(
    "part",
    [
        figure(75),
        f"{figure(70)}<p>Between.</p>{figure(20)}",
        f"<aside>{filler(22)}</aside>",
        f'<section class="keep">{filler(8)}{table(1, 18)}</section>',
        "<pre>" + "code\n" * 29 + "</pre>",
    ],
    ids=["figure", "figures", "box", "section", "code"],
)
def test_no_third_of_a_page_is_left_empty(part):
    body = at_every_offset(f"<h2>Heading</h2>{part}{filler(30)}", range(12, 38, 3))
    pages = [lines_of(page) for page in read_pdf(pdf.write(document(body))).pages]
    gaps = [(lines[-1][0] - FOOT) / (TOP - FOOT) for lines in pages if lines[-1][1] != "End"]
    assert len(gaps) >= 9 and max(gaps) < 1 / 3
    assert not any("Heading" in lines[-1][1] for lines in pages)
    numbers = [int(found[1]) for lines in pages for _, text in lines if (found := re.match(r"Figure\s*(\d+)", text))]
    assert numbers == list(range(1, 1 + body.count("<figure>")))


def texts_of(body):
    return [[text for _, text in lines_of(page)] for page in read_pdf(pdf.write(document(body))).pages]


@pytest.mark.parametrize("after", ["", filler(2), table(1, 10)], ids=["nothing", "text", "table"])
def test_a_figure_stays_in_its_own_section(after):
    part = f"<h2>First</h2>{figure(60)}{after}<h2>Second</h2>{filler(9)}"
    pages = texts_of(at_every_offset(part, range(18, 36, 2)))
    order = [found[0] for texts in pages for text in texts if (found := re.search("First|Chart|Second", text))]
    assert order == ["First", "Chart", "Second"] * 9


def test_a_figure_that_nearly_fits_is_made_to():
    pages = texts_of(f"{filler(22)}{figure(70)}<h2>Second</h2><p>Text.</p>")
    assert pages[0][-1] == "Figure 1. Chart" and "Second" in pages[1][0]


def test_the_last_section_is_not_broken_to_leave_a_few_lines_on_the_last_page():
    pages = texts_of(f'{filler(25)}<section class="keep"><h2>Last</h2>{filler(20)}</section>')
    assert len(pages) == 2 and "Last" in pages[1][0]


def test_a_figure_taller_than_the_page_is_made_to_fit():
    body = figure(250)
    assert [text for _, text in lines_of(read_pdf(pdf.write(document(body))).pages[0])] == ["Figure 1. Chart"]
    assert docx.Document(io.BytesIO(word.write(document(body)))).inline_shapes[0].height.inches < 9


def test_a_long_note_goes_under_its_row_and_leaves_the_figures_their_width():
    note = "Blocked, because its coefficient would have had the wrong sign and its VIF would have been above the cap"
    rows = "".join(
        f'<tr><td>Move {i}</td>{"<td class=num>1.5</td>" * 3}<td class="num">77.7</td><td>{note * (i == 2)}</td></tr>'
        for i in range(6)
    )
    body = f"<table><thead><tr>{'<th>Head</th>' * 6}</tr></thead><tbody>{rows}</tbody></table>"
    page, lefts = read_pdf(pdf.write(document(body))).pages[0], []
    page.extract_text(visitor_text=lambda text, outer, inner, *_: "77.7" in text and lefts.append(outer[4] + inner[4]))
    assert min(lefts) > 0.75 * page.mediabox.width
    assert [text[:6] for _, text in lines_of(page)][3:6] == ["Move 2", "Blocke", "Move 3"]
    (written,) = docx.Document(io.BytesIO(word.write(document(body)))).tables
    assert (len(written.columns), written.rows[4].cells[0].text) == (5, note)


HEADS = ["Apparent", "Corrected", "Benchmark", "MAXIMUM", "Wald", "Denominator", "Change", "p", "df"]
VALUES = [
    "44,639.23",
    "−1,234,567,890",
    "<0.0001",
    "0.000001234",
    "100.0%",
    "9",
    "+2,055.93",
    "−35,914 to −20,709",
    "1",
]


def crowded_tables():
    tables = []
    for count in (3, 6, 9):
        head = "".join(f'<th class="num">{text}</th>' for text in HEADS[:count])
        cells = "".join(f'<td class="num">{text.replace("<", "&lt;")}</td>' for text in VALUES[:count])
        row = f"<td>Calibration slope of the predictions</td>{cells}<td>{'Words of explanation. ' * 4}</td>"
        rows = f'<tr>{row}</tr><tr class="chosen">{row}</tr>'
        tables.append(
            f"<table><thead><tr><th>Measure</th>{head}<th>Meaning</th></tr></thead><tbody>{rows}</tbody></table>"
        )
    return "".join(tables) + f'<dl class="tiles">{"<dt>Cost</dt><dd>$1,234,567,890</dd>" * 4}</dl>'


def test_each_word_fits_its_cell_in_the_widest_usual_substitute():
    written = docx.Document(io.BytesIO(word.write(document(crowded_tables()))))
    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    faces = [ImageFont.truetype(folder / f"DejaVuSans{weight}.ttf", 1000) for weight in ("", "-Bold")]
    for cell in (cell for found in written.tables for row in found.rows for cell in row.cells):
        paragraph = cell.paragraphs[0]
        (run,), style, layout = paragraph.runs, paragraph.style.font, paragraph.paragraph_format
        room = cell.width.pt - 7 - sum(indent.pt for indent in (layout.left_indent, layout.right_indent) if indent)
        ems = max(map(faces[bool(run.bold or style.bold)].getlength, run.text.split())) / 1000
        assert ems * (run.font.size or style.size).pt <= room, run.text


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_libreoffice_breaks_no_number_or_heading_in_a_font_that_it_lacks(tmp_path):
    (tmp_path / "tables.docx").write_bytes(word.write(document(crowded_tables(), font="No Such Sans")))
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "pdf", "tables.docx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    text = "\n".join(page.extract_text() for page in pypdf.PdfReader(tmp_path / "tables.pdf").pages)
    expected = " ".join(node.text for node in document(crowded_tables()).body.find_all("th", "td", "dd")).split()
    assert [one for one in set(expected) if text.count(one) < expected.count(one)] == []


@pytest.mark.parametrize(("paragraphs", "page"), [(5, 0), (39, 1), (50, 1)])
def test_the_contents_stay_on_page_one_if_they_fit(paragraphs, page):
    body = f'{filler(paragraphs)}<hr class="turn"><nav></nav>' + "<h2>Heights</h2><p>Text</p>" * 6
    pages = [page.extract_text() for page in read_pdf(pdf.write(document(body))).pages]
    assert ["CONTENTS" in text.replace(" ", "") for text in pages] == [page == 0, page == 1]
    assert "Text" not in pages[0]


def test_lines_to_write_on_share_a_page_with_their_table():
    table = "<table><tbody><tr><td>Worksheet</td></tr></tbody></table>"
    tasks = (f"<p>{'Words to fill the page. ' * 5 * n}</p>{table}{'<hr>' * 8}<p>Next{n}</p>" for n in range(1, 13))
    pages = read_pdf(pdf.write(document("".join(tasks)))).pages
    assert len(pages) > 3
    assert all(lines_of(page)[0][0] > TOP - 25 for page in pages)  # No ruled line stands above a page's first text.
