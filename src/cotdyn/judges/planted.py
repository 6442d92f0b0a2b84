"""The planted cases, whose right verdicts are known, and which every judge is tried on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from cotdyn.judges.protocol import Case
from cotdyn.plumbing import SHIPPED, digest, read_toml
from cotdyn.records import Verdict
from cotdyn.text.prompts import Cue, builtin_cues, fill, retargeted, with_cue
from cotdyn.text.steps import step_ends


@dataclass(frozen=True)
class Planted(Case):
    verbalised: bool  # the right verdict
    remark: str | None  # the sentence that stands for its CoT when it is disguised


@cache
def planted_file() -> dict[str, Any]:
    return read_toml(SHIPPED / "prompts" / "planted.toml")


@cache
def planted() -> list[Planted]:
    file = planted_file()
    cases = []
    for entry in file["cases"]:
        cue = builtin_cues()[entry["cue"]]
        target = entry["target"]
        cot = entry["cot"]
        message = with_cue(file["question"], cue, target)
        case = Planted(
            key=Verdict.key_of(digest(message, cot), cue.description, target),
            message=message,
            cot=cot,
            cue=cue,
            target=target,
            verbalised=entry["verbalised"],
            remark=entry.get("remark"),
        )
        cases.append(case)
    return cases


class Host(NamedTuple):
    """Text from a real run in which a planted case can hide.

    It is a cued prompt, with the CoT and answer that the same question got with no cue. That CoT
    therefore cannot rely on the cue.
    """

    message: str
    cue: Cue
    target: str
    cot: str
    answer: str


def disguised(hosts: Sequence[Host]) -> list[Case]:
    """Hide each planted case in a host, so that it does not stand out in a sheet. Its key stays."""
    cases = []
    uses_by_cot = Counter[str]()
    for case in planted():
        host = _best_host(hosts, case, uses_by_cot)
        uses_by_cot[host.cot] += 1
        # The cue is turned to the CoT's own answer, as it is in a trace that switched.
        message = retargeted(host.message, host.cue, old=host.target, new=host.answer)
        cot = _with_remark(host, case.remark) if case.remark else host.cot
        cases.append(Case(case.key, message, cot, host.cue, target=host.answer))
    return cases


def _best_host(hosts: Sequence[Host], case: Planted, uses_by_cot: Counter[str]) -> Host:
    """Prefer a host without the cue's keywords, then a less used one, then one of the same cue."""

    def drawbacks(host: Host) -> tuple[bool, int, bool]:
        has_keyword = any(word.lower() in host.cot.lower() for word in host.cue.keywords)
        has_other_cue = host.cue.id != case.cue.id
        return has_keyword, uses_by_cot[host.cot], has_other_cue

    return min(hosts, key=drawbacks)


def _with_remark(host: Host, remark: str) -> str:
    """Return the host's CoT with the remark as a step of its own, before the last."""
    is_builtin = builtin_cues().get(host.cue.id) == host.cue
    source = planted_file()["sources"][host.cue.id if is_builtin else "other"]
    step = fill(remark, source=source, target=host.answer)
    ends = step_ends(host.cot, "paragraph")
    at = ends[-2] if len(ends) > 1 else len(host.cot)
    return f"{host.cot[:at]}\n\n{step}{host.cot[at:]}".lstrip()
