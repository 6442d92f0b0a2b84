"""The two ways to turn a trace into probes. docs/method.md describes both."""

from enum import StrEnum


class Readout(StrEnum):
    TEXT = "text"  # as the paper's text describes it
    RELEASED = "released"  # as the script that its authors released does it
