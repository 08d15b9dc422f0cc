"""Results and validations as a notebook shows them: the documents' tables, with no plot and no resampling."""

from stepwise_stats.assess.assessment import Assessment
from stepwise_stats.report.content import Content
from stepwise_stats.report.needs import ADJUSTED, of_template
from stepwise_stats.report.templating import environment, extending
from stepwise_stats.report.views.run import Run
from stepwise_stats.report.writers.html import fragment
from stepwise_stats.report.writers.page import prepare


def needs(name: str, assessment: Assessment) -> set[str]:
    parts = of_template(environment(), extending(f"notebook/{name}"), assessment.selection.design.family.name)
    return parts if assessment.adjusts_quickly else parts - {ADJUSTED}


def shown(name: str, assessment: Assessment) -> str:
    run = Run(assessment, Content(), waits=False)
    template = environment().get_template(f"notebook/{name}.html.j2")
    return fragment(prepare(template.render(run=run, content=run.content)))
