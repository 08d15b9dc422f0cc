"""What holds for every document: formats, awkward runs, safety, and the user's own template."""

import base64
import os
import re
import shutil
import sys

import lxml.etree
import numpy as np
import pypdf
import pytest

import stepwise_stats as ss
from stepwise_stats.assess.assessment import Assessment
from stepwise_stats.report import fonts
from stepwise_stats.report.documents import TEMPLATES
from tests.report import awkward
from tests.report.reading import page, rows, text_of, words
from tests.support import simulated

FORMATS = ("html", "pdf", "docx")


@pytest.mark.parametrize("name", [name for name in awkward.RUNS if name not in ("wide", "hostile")])
def test_awkward_runs_give_whole_sentences_in_every_template(job, name, tmp_path):
    result, content = job(name)
    for template in TEMPLATES:
        main = page(result, tmp_path, template, **content)
        for code in list(main.iter("pre", "code")):
            code.drop_tree()
        assert re.findall(r"\bnan\b|\binf\b|None\.?%|\(\)| [.,;] | 1 (?:term|row|move)s|p = 0\.0+\b", words(main)) == []


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        ("nothing", ["No factor was selected", "0 of 3"]),
        ("separation", ["Read with care", "The estimates are Firth’s"]),
        ("many_levels", ["the clearest of its 29 comparisons", "region, against Region 01"]),
        ("short_and_wide", ["not computed, because it has at least as many coefficients as there are rows"]),
    ],
)
def test_awkward_runs_are_called_what_they_are(job, name, phrases, tmp_path):
    text = words(page(job(name)[0], tmp_path))
    assert [phrase for phrase in phrases if phrase not in text] == []


def test_a_long_log_is_condensed_and_accounts_for_every_move(job, tmp_path):
    result, _ = job("wide")
    log = rows(page(result, tmp_path, detail="full"), "log")
    shown = sum(row[0][0] in "+−" for row in log)
    counted = sum(int(match[1]) for row in log if (match := re.match(r"(\d+) more moves", row[0])))
    assert shown < 300
    assert shown + counted == len(result.candidates)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("template", ["analyst", "regulatory", "key"])
def test_names_and_prose_stay_text(job, template, suffix, tmp_path):
    result, content = job("hostile")
    path = result.report(tmp_path / f"report.{suffix}", template, **content)
    text = text_of(path).replace(" ", "")
    for name in [*awkward.HOSTILE, "I(age < 20)"]:
        assert text.count(name.replace(" ", "")) >= 2, name
    if suffix == "html":
        source = path.read_text(encoding="utf-8")
        assert "<script" not in source and "<b>" not in source
        for image in re.findall(r"svg\+xml;base64,([^\"]+)", source):
            assert not lxml.etree.fromstring(base64.b64decode(image)).findall(".//{*}script")


@pytest.mark.parametrize("suffix", FORMATS)
def test_greek_and_accents_survive(job, suffix, tmp_path):
    result, content = job("greek")
    text = text_of(result.report(tmp_path / f"report.{suffix}", **content))
    assert all(word in text for word in ("Μελέτη: évaluation à Zürich", "β-carotène", "Ηλικία", "Доза"))


def test_two_runs_give_the_same_pdf(tmp_path):
    def written(name):
        frame = awkward.normal(1500, list("abc"))
        result = ss.stepwise("y ~ .", awkward.with_outcome(frame, frame["a"] + frame["b"]))
        return result.report(tmp_path / name, validation=result.validate(10), date="2026-03-31")

    assert written("one.pdf").read_bytes() == written("two.pdf").read_bytes()
    assert pypdf.PdfReader(tmp_path / "one.pdf").metadata.creation_date.date().isoformat() == "2026-03-31"


def test_a_large_run_is_binned_and_holds_no_row(tmp_path):
    frame = awkward.normal(100_000, list("abc"))
    frame = awkward.with_outcome(frame, frame["a"])
    path = ss.stepwise("y ~ .", frame).report(tmp_path / "large.html", validation=None)
    assert path.stat().st_size < 1_500_000
    assert not np.isin(re.findall(r"\d\.\d{6}", text_of(path)), [f"{abs(v):.6f}" for v in frame["a"][:999]]).any()


def test_a_users_template_replaces_one_block_in_every_format(job, tmp_path):
    own = tmp_path / "analyst.html.j2"
    (tmp_path / "notice.j2").write_text("<p>Réf. {{ content.extra.reference }}</p>", encoding="utf-8")
    own.write_text(
        """{% extends "analyst.html.j2" %}
        {% block limitations %}<h2 id="limitations">Caveats</h2>{% include "notice.j2" %}
        {% call ui.table("mine", "Kept.", ["Term"], ["VIF"]) %}
          {% for term in run.final.terms %}<tr><td>{{ term.label }}</td>{{ ui.num(term.vif | fixed) }}</tr>{% endfor %}
        {% endcall %}{% endblock %}""",
        encoding="utf-8",
    )
    for suffix in FORMATS:
        text = text_of(job("fish")[0].report(tmp_path / f"own.{suffix}", own, extra={"reference": "<A-7>"}))
        assert "Caveats Réf. <A-7> Table 5. Kept." in text
        assert "How the model was chosen" in text and "These are associations. The search" not in text


@pytest.mark.parametrize(
    ("name", "template", "content", "message"),
    [
        ("a.txt", "analyst", {}, ".html, .pdf or .docx"),
        ("absent/a.pdf", "analyst", {}, "does not exist"),
        ("a.pdf", "regulator", {}, "Did you mean 'regulatory'"),
        ("a.pdf", "analyst", {"autor": "x"}, "Did you mean 'author'"),
        ("a.pdf", "analyst", {"labels": {"fod": "Food"}}, "labels names 'fod'.*Did you mean 'food'"),
        ("a.pdf", "analyst", {"levels": {"food": {"plenty": "x"}}}, "levels.food names 'plenty'"),
        ("a.pdf", "regulatory", {"policy": {"min_auc": 0.7}}, "policy.min_auc does not apply.*min_r2"),
        ("a.pdf", "analyst", {"style": {"font": "No Such Face"}}, "'No Such Face' is not installed"),
    ],
)
def test_bad_input_fails_before_the_long_work(job, name, template, content, message, tmp_path, monkeypatch):
    monkeypatch.setattr(Assessment, "finished", pytest.fail)
    with pytest.raises(ss.StepwiseError, match=message):
        job("fish")[0].report(tmp_path / name, template, **content)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("<p>\n{% if %}", "line 2"),
        ("<p>{{ run.nonsense }}</p>", "nonsense"),
        ('{% extends "absent.j2" %}', "no template absent.j2"),
        ('<figure><img src="{{ plot("pie") }}"></figure>', "no plot 'pie'"),
    ],
)
def test_a_faulty_template_is_named_and_leaves_the_old_file(job, source, message, tmp_path):
    (tmp_path / "own.j2").write_text(source)
    (tmp_path / "old.html").write_text("old")
    with pytest.raises(ss.StepwiseError, match=message):
        job("fish")[0].report(tmp_path / "old.html", tmp_path / "own.j2")
    assert (tmp_path / "old.html").read_text() == "old"


def test_a_notebook_gets_tables_whose_styles_stay_inside_them(job):
    result, _ = job("hostile")
    for markup, heading in ((result._repr_html_(), "95% interval"), (result.validate(10)._repr_html_(), "Apparent")):
        assert heading in markup and "&lt;script&gt;" in markup and "<script" not in markup
        css = re.sub(r"/\*.*?\*/", "", re.search("<style>(.*)</style>", markup, re.DOTALL)[1])
        assert all(rule.strip().startswith((".stepwise-document", "@media")) for rule in re.findall("([^{}]+){", css))


CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OVERFLOWING = """[...document.querySelectorAll("main, main *:not(.scroll, .scroll *)")]
    .filter(e => e.getBoundingClientRect().right > innerWidth || e.scrollWidth > e.clientWidth + 1 && e.clientWidth)
    .map(e => e.tagName)"""
SCROLLING = """[...document.querySelectorAll(".scroll")].filter(e => e.scrollWidth > e.clientWidth + 1)
    .map(e => e.firstChild.id)"""
TILES_ASKEW = """[...document.querySelectorAll(".tiles dt")]
    .filter(e => e.offsetLeft != e.nextElementSibling.offsetLeft).length"""


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_in_a_browser_nothing_overflows_and_nothing_is_fetched(job, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    cases = [("birthwt", "analyst"), ("credit", "regulatory"), ("hald", "key")]
    cases += [("long_names", template) for template in ("analyst", "regulatory", "handout")]
    with playwright.sync_playwright() as driver:
        is_root = sys.platform != "win32" and os.geteuid() == 0
        browser = driver.chromium.launch(executable_path=CHROMIUM, chromium_sandbox=not is_root)
        tab, fetched = browser.new_page(), []
        tab.on("request", lambda request: fetched.append(request.url))
        for name, template in cases:
            result, content = job(name)
            address = result.report(tmp_path / f"{name}-{template}.html", template, **content).as_uri()
            fetched.clear()
            tab.goto(address)
            for width in (360, 1280):
                tab.set_viewport_size({"width": width, "height": 800})
                assert tab.evaluate(OVERFLOWING) == [], (name, template, width)
                assert tab.evaluate("document.documentElement.scrollWidth") <= width
                assert tab.evaluate(TILES_ASKEW) == 0
            assert tab.evaluate(SCROLLING) == [], (name, template)
            assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0 && image.alt)")
            assert [url for url in fetched if not url.startswith("data:")] == [address]
        tab.set_viewport_size({"width": 360, "height": 800})
        plot = tab.locator("figure img").first
        whole = plot.bounding_box()["width"]
        plot.click()
        assert whole < 360 < plot.bounding_box()["width"]
        browser.close()


def test_a_label_replaces_a_columns_name_and_never_an_ordinary_word(tmp_path):
    data = simulated(0).rename(columns={"a": "rate", "b": "values"})
    data.loc[:9, "rate"] = np.nan
    result = ss.stepwise("event ~ rate + values", data)
    text = words(page(result, tmp_path, validation=None, labels={"rate": "Interest", "values": "Worth"}))
    assert "Missing values in Interest (10) cost 10 of 240 rows (4.2%). The event rate is" in text
    assert "missing='flag'" in result.summary() and "missing='flag'" not in text


@pytest.mark.parametrize(
    ("suffix", "shown"), [("html", "ים</bdi> · 2 March"), ("docx", "ים\u200e · 2 March"), ("pdf", "2 March 2026")]
)
def test_right_to_left_text_is_isolated_from_the_date(job, suffix, shown, tmp_path):
    if suffix == "pdf" and fonts.families_for("א", "")[1]:
        pytest.skip("No font has Hebrew.")
    path = job("fish")[0].report(tmp_path / f"a.{suffix}", "exercise", author="צוות סיכונים", date="2026-03-02")
    assert shown in (path.read_text(encoding="utf-8") if suffix == "html" else text_of(path))
