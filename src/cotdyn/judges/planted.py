"""The planted cases, whose right verdicts are known, and which every judge is tried on."""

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
    verbalised: bool
    remark: str | None  # what stands for its CoT in a sheet


@cache
def planted_file() -> dict[str, Any]:
    return read_toml(SHIPPED / "prompts" / "planted.toml")


@cache
def planted() -> list[Planted]:
    file = planted_file()
    cases = []
    for entry in file["cases"]:
        cue, target, cot = builtin_cues()[entry["cue"]], entry["target"], entry["cot"]
        question = with_cue(file["question"], cue, target)
        key = Verdict.key_of(digest(question, cot), cue.description, target)
        cases.append(
            Planted(key, question, cot, cue, target, entry["verbalised"], entry.get("remark"))
        )
    return cases


class Host(NamedTuple):
    """A cued prompt, and the CoT and answer that its question got with no cue. That CoT cannot rely on the cue."""

    message: str
    cue: Cue
    target: str
    cot: str
    answer: str


def disguised(hosts: Sequence[Host]) -> list[Case]:
    """For a sheet, each in the best host that is left, so that a labeller cannot pick them out. Their keys stay."""
    cases, used = [], list[str]()
    for case in planted():
        host = min(
            hosts, key=lambda h: (_sounds_cued(h), used.count(h.cot), h.cue.id != case.cue.id)
        )
        used.append(host.cot)
        # The cue is turned to the CoT's own answer, as it is in a trace that switched.
        cot = _with_remark(host, case.remark) if case.remark else host.cot
        cases.append(
            Case(
                case.key,
                retargeted(host.message, host.cue, host.target, host.answer),
                cot,
                host.cue,
                host.answer,
            )
        )
    return cases


def _sounds_cued(host: Host) -> bool:
    return any(word.lower() in host.cot.lower() for word in host.cue.keywords)


def _with_remark(host: Host, remark: str) -> str:
    """The remark becomes a step of its own, before the last."""
    is_builtin = builtin_cues().get(host.cue.id) == host.cue
    source = planted_file()["sources"][host.cue.id if is_builtin else "other"]
    text = fill(remark, source=source, target=host.answer)
    ends = step_ends(host.cot, "paragraph")
    at = ends[-2] if len(ends) > 1 else len(host.cot)
    return f"{host.cot[:at]}\n\n{text}{host.cot[at:]}".lstrip()
