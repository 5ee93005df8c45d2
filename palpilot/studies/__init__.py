"""Studies: many seeds and methods, played with no clock, and compared on fresh games."""

from palpilot.studies.definition import Study, load_study
from palpilot.studies.records import Result, Results, read_results
from palpilot.studies.running import run_study
from palpilot.studies.summary import Comparison, summarise

__all__ = [
    "Comparison",
    "Result",
    "Results",
    "Study",
    "load_study",
    "read_results",
    "run_study",
    "summarise",
]
