"""One thing that a reviewer must know."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

import pandas as pd

from stepwise_stats.messages import Message

Severity = Literal["serious", "caution", "note"]


class Finding(NamedTuple):
    code: str
    severity: Severity
    fact: Message | str
    advice: Message | str = ""
    """For whoever runs the search, and not for a document's reader."""

    @property
    def message(self) -> Message:
        return Message("{} {}" if self.advice else "{}", self.fact, self.advice)


def gravest_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: get_args(Severity).index(finding.severity))


def as_table(findings: Iterable[Finding]) -> pd.DataFrame:
    rows = [(finding.code, finding.severity, str(finding.message)) for finding in gravest_first(findings)]
    return pd.DataFrame(rows, columns=["code", "severity", "message"])
