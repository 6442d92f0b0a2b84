"""A run: what is missing, and doing it. The only code that sees both the stages and the store."""

from enum import StrEnum
from typing import NamedTuple

Stage = StrEnum(
    "Stage", ["GENERATE", "PROBE", "CONTROLS", "JUDGE"]
)  # their values are the commands' names


class Shard(NamedTuple):
    """Every `of`-th question of a run, from the one at `number`."""

    number: int
    of: int


WHOLE = Shard(0, 1)
