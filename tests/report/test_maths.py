"""Formulas and folded parts, in each format."""

import io
import unicodedata

import docx
import lxml.html
import pytest
from markupsafe import escape

from stepwise_stats.errors import StepwiseError
from stepwise_stats.report.maths import math, math_text
from stepwise_stats.report.templating import environment
from stepwise_stats.report.writers import html, pdf, word
from tests.report.test_writers import document, read_pdf


def in_word(body):
    return docx.Document(io.BytesIO(word.write(document(body)))).element


def in_html(body):
    return lxml.html.fromstring(html.write(document(body))).find(".//main")


def in_pdf(body):
    return unicodedata.normalize("NFKC", read_pdf(pdf.write(document(body))).pages[0].extract_text())


def test_each_format_gets_its_own_mathematics():
    body = math(r"\hat{y}_i = \sqrt{\frac{1,234.5}{n^2}} \left(1.5e−07 - x\right)", block=True)
    assert in_html(body).xpath("//msqrt/mfrac//mn/text()") == ["1,234.5", "2"]
    written = in_word(body)
    assert written.xpath("//m:rad//m:f/m:num//m:t/text()") == ["1,234.5"]
    assert written.xpath("//m:f/m:den/m:sSup/m:sup//m:t/text()") == ["2"]
    assert written.xpath("//m:sSub/m:e/m:acc//m:t/text()") == ["y"]
    assert written.xpath("//m:d//m:t/text()") == ["1.5e−07", "−", "x"]
    assert all(part in in_pdf(body) for part in ("√", "1,234.5", "1.5e−07"))


@pytest.mark.parametrize("name", [r"a_b^c} \frac{ $5 & 10%", '<b>&amp;"#panic()', "1,234", "Größe"])
def test_a_name_in_a_formula_stays_text(name):
    source = rf"a < \frac{{{math_text(name)}}}{{2}}"
    assert math(source) == math(escape(source))
    body = f"<p>{math(source)}</p>"
    assert in_html(body).xpath("//mtext/text()") == in_word(body).xpath("//m:num//m:t/text()") == [name]
    assert name in in_pdf(body)


def test_a_template_can_use_the_filters():
    source = r"{% filter math(block=true) %} y < \frac{ {{ name | math_text }} }{ {{ 1234.5 | fixed }} }{% endfilter %}"
    formula = in_html(environment().from_string(source).render(name="a_b & c"))
    assert [part.text for part in formula.iter("mo", "mtext", "mn")] == ["<", "a_b & c", "1,234.50"]


def test_a_long_equation_breaks_across_lines():
    names = [f"driver{i}" for i in range(30)] + ["a name of many words " * 8 + "end"]
    body = math("z = " + " + ".join(rf"0.25 \times {math_text(name)}" for name in names), block=True)
    lines = in_pdf(body).splitlines()
    assert all(name in "".join(lines) for name in names[:30])
    assert max(map(len, lines)) < 130
    assert max(len(piece.text_content()) for piece in in_html(body).iter("math")) <= 22
    assert max(len("".join(piece.itertext()).strip()) for piece in in_word(body).xpath("//m:oMath")) <= 56


def test_a_sign_stays_with_its_number():
    body = math("z = " + " - ".join(rf"0.25 \times {math_text(f'driver{i}')}" for i in range(30)), block=True)
    _, *lines, _footer = in_pdf(body).splitlines()
    assert len(lines) > 2 and all(line.strip().startswith("−") for line in lines)
    for pieces in (list(in_html(body).iter("math")), in_word(body).xpath("//m:oMath")):
        assert {"".join(piece.itertext())[0] for piece in pieces[1:]} == {"−"}


@pytest.mark.parametrize("source", [r"\frac{1}", "x^", r"\nonsense", r"\begin{matrix} a & b \end{matrix}"])
def test_a_formula_that_cannot_be_set_is_refused(source):
    with pytest.raises(StepwiseError, match="Cannot set the formula"):
        math(source)


def test_details_are_folded_on_screen_and_open_on_paper():
    body = "<details><summary>Every tide</summary><p>High at noon</p></details>"
    (folded,) = in_html(body).findall("details")
    assert folded.get("open") is None
    assert [part.text for part in folded] == in_word(body).xpath("//w:t/text()") == ["Every tide", "High at noon"]
    assert in_pdf(body).startswith("Every tide\nHigh at noon")


def test_on_paper_a_lone_tables_caption_replaces_the_summary():
    table = "<table><caption>Tides</caption><tbody><tr><td>1</td></tr></tbody></table>"
    body = f"<details><summary>Open</summary>{table}</details>"
    assert "Open" in in_html(body).text_content()
    for text in (in_pdf(body), "".join(in_word(body).xpath("//w:t/text()"))):
        assert "Tides" in text and "Open" not in text
