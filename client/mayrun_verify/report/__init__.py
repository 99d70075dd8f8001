"""A pack's report: one HTML page, to read or to print, for someone who has never seen Mayrun."""

from mayrun_verify.report.about import About
from mayrun_verify.report.page import Report

__all__ = ["About", "Report"]
