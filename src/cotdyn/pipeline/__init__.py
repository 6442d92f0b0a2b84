"""A run: what it lacks, and computing that. Only this package sees both stages and store."""

from enum import StrEnum


class Stage(StrEnum):
    """The stages that compute records. Each value is also a command's name."""

    GENERATE = "generate"
    PROBE = "probe"
    CONTROLS = "controls"
    JUDGE = "judge"
