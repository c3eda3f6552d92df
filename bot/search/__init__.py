"""The search: from a question and the results so far to the next trials or a conclusion. Pure."""

from bot.search.boundary import decide
from bot.search.metric import decide_metric
from bot.search.model import (
    CHEAPEST_BUILD,
    Conclusion,
    Decision,
    MetricDecision,
    Observation,
    Outcome,
    Probe,
    Question,
    Sample,
    SearchSlot,
    Shift,
)

__all__ = [
    "CHEAPEST_BUILD",
    "Conclusion",
    "Decision",
    "MetricDecision",
    "Observation",
    "Outcome",
    "Probe",
    "Question",
    "Sample",
    "SearchSlot",
    "Shift",
    "decide",
    "decide_metric",
]
