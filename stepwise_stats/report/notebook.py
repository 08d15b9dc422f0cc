"""Results and validations as a notebook shows them: the documents' tables, with no plot and no resampling."""

from stepwise_stats.assess.validation import Validation
from stepwise_stats.model.selection import Selection
from stepwise_stats.report.content import Content
from stepwise_stats.report.templating import environment
from stepwise_stats.report.views.run import Run
from stepwise_stats.report.writers.html import fragment
from stepwise_stats.report.writers.page import prepare


def result_html(selection: Selection) -> str:
    return _shown("result", Run(selection, Content()))


def validation_html(validation: Validation) -> str:
    return _shown("validation", Run(validation.selection, Content(), validation))


def _shown(name: str, run: Run) -> str:
    template = environment().get_template(f"notebook/{name}.html.j2")
    return fragment(prepare(template.render(run=run, content=run.content)))
