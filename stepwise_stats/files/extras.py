"""The error for a library that the base install leaves out."""

from stepwise_stats.errors import StepwiseError


def missing_extra(purpose: str, extra: str, package: str) -> StepwiseError:
    return StepwiseError(f"{purpose} needs the extra [{extra}] of stepwise-stats. Add it with: pip install {package}")
