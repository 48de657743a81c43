"""Which setting is really better: ranking trials with uncertainty, from plain values."""

from gradlab.reports.verdict import Verdict
from gradlab.sweeps.verdict.candidates import Trial
from gradlab.sweeps.verdict.judging import judge

__all__ = ["Trial", "Verdict", "judge"]
