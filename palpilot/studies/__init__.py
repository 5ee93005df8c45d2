"""Studies: many seeds and methods, played with no clock, and compared on fresh games."""

from palpilot.studies.definition import load_study
from palpilot.studies.records import read_results
from palpilot.studies.running import run_study
from palpilot.studies.summary import summarise

__all__ = ["load_study", "read_results", "run_study", "summarise"]
