"""From a finished assessment and a template to a file."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import jinja2

from stepwise_stats.errors import StepwiseError, listing, nearest
from stepwise_stats.features.design import Design
from stepwise_stats.messages import Message, Setting
from stepwise_stats.output import writable, write_whole
from stepwise_stats.report import fonts, needs, plots
from stepwise_stats.report.content import Content, read_content
from stepwise_stats.report.needs import Finisher
from stepwise_stats.report.plots import monitoring
from stepwise_stats.report.plots.canvas import as_png, as_svg
from stepwise_stats.report.templating import Environment, environment, extending
from stepwise_stats.report.views import policy
from stepwise_stats.report.views.monitoring import Watch
from stepwise_stats.report.views.names import Names
from stepwise_stats.report.views.run import Run
from stepwise_stats.report.writers.page import Document, prepare
from stepwise_stats.report.writers.tree import data_uri

TEMPLATES = ("analyst", "brief", "paper", "regulatory", "handout", "exercise", "key")
MONITORING = ("monitoring",)
_WRITERS = {".html": "html", ".htm": "html", ".pdf": "pdf", ".docx": "word"}


@dataclass(frozen=True)
class Request:
    path: Path
    writer: str
    name: Any
    """Of the template, as the user gave it."""
    jinja: Environment
    template: jinja2.Template
    source: str
    content: Content

    def needs(self, design: Design) -> set[str]:
        """The parts of an assessment that the document reads. Content that does not fit the run fails first."""
        check_content(design, self.content)
        _check_teachable(self.name, design)
        try:
            return needs.of_template(self.jinja, self.source, design.family.name)
        except (jinja2.TemplateError, UnicodeDecodeError) as error:
            raise _faulty(self.name, error) from error


def _check_teachable(template: Any, design: Design) -> None:
    """Refuse a template whose calculations a student could not repeat on this run."""
    if template in ("handout", "exercise", "key") and design.rows.is_sample:
        fact = Message("its formulas by hand are not those of a fit with {}", Setting("sample_weights"))
        advice = "Use 'analyst' or 'regulatory', or search without the weights."
    elif template in ("exercise", "key") and (design.binning or design.prepared):
        option = Setting("prepare" if design.prepared else "bins" if design.evidence else "min_iv")
        fact = Message("a student cannot work out by hand what {} learns before the search", option)
        advice = "Use 'handout', or search without it."
    else:
        return
    raise StepwiseError(Message("The template {!r} does not suit this run: {}.", template, fact), advice)


def check_content(design: Design, content: Content) -> Content:
    """Refuse what does not fit this run."""
    Names(design, content).check()
    policy.check_applies(content.policy, design.family.outcome)
    return content


def check_request(
    path: str | os.PathLike[str], template: Any, content: Mapping[str, Any], ours: tuple[str, ...] = TEMPLATES
) -> Request:
    """All the checks that need no search. `ours` are the templates that can be asked for by name."""
    if not isinstance(path, str | os.PathLike):
        raise StepwiseError(f"path={path!r:.60} is not valid. Give a file name such as 'report.pdf'.")
    writer = _WRITERS.get(Path(path).suffix.lower())
    if writer is None:
        raise StepwiseError(f"Cannot tell the format of {path}. End its name in .html, .pdf or .docx.")
    request = Request(writable(path), writer, template, *_template(template, ours), read_content(content))
    if request.path.exists() and template not in ours and request.path.samefile(Path(template).expanduser()):
        raise StepwiseError(f"Cannot write {path}: it is the template. Choose another name.")
    if writer == "pdf" and request.content.style.font:
        fonts.check_installed(request.content.style.font)
    return request


def write_report(request: Request, design: Design, finish: Finisher) -> Path:
    parts = request.needs(design)
    return _write(request, Run.ready(finish(parts), request.content, parts), plots)


def write_monitoring(request: Request, watch: Watch) -> Path:
    return _write(request, watch, monitoring)


def _write(request: Request, run: Run | Watch, plots: ModuleType) -> Path:
    """`plots` can `draw` each kind of plot of this `run`, and describe it."""

    def plot(kind: str, **settings: Any) -> str:
        figure = plots.draw(run, kind, **settings)
        return data_uri("png", as_png(figure)) if request.writer == "word" else data_uri("svg", as_svg(figure))

    try:
        body = request.template.render(
            run=run, content=request.content, plot=plot, alt=lambda kind: plots.kind_named(kind).alt
        )
    except jinja2.TemplateError as error:
        raise _faulty(request.name, error) from error
    document = Document(prepare(body), request.content.style, request.content.author, request.content.date)
    writer = import_module(f"stepwise_stats.report.writers.{request.writer}")
    return write_whole(request.path, writer.write(document))


def _template(template: Any, ours: tuple[str, ...]) -> tuple[Environment, jinja2.Template, str]:
    if isinstance(template, str) and template in ours:
        return environment(), environment().get_template(f"{template}.html.j2"), extending(template)
    if not isinstance(template, str | os.PathLike) or not Path(template).expanduser().is_file():
        opening = f"There is no template {str(template)!r}. {nearest(template, ours)}".strip()
        raise StepwiseError(f"{opening} Use {listing(map(repr, ours), 'or')}, or the path of your own.")
    file = Path(template).expanduser().resolve()
    try:
        jinja, source = environment(file.parent), file.read_text(encoding="utf-8-sig")
        return jinja, jinja.from_string(source), source
    except (jinja2.TemplateError, UnicodeDecodeError, OSError) as error:
        raise _faulty(template, error) from error


def _faulty(template: Any, error: Exception) -> StepwiseError:
    where = f", line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
    cause = (
        f"there is no template {error.name}" if isinstance(error, jinja2.TemplateNotFound) else str(error).rstrip(".")
    )
    return StepwiseError(f"Cannot use the template {template}{where}: {cause}. See docs/templates.md.")
