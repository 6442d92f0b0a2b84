"""The planted cases as a sheet shows them: made of the run's own texts, so that a labeller cannot pick them out."""

from collections.abc import Sequence
from dataclasses import dataclass

from cotdyn.config.experiment import builtin_cues
from cotdyn.judges.protocol import Case, planted, planted_file
from cotdyn.models.entry import Cue
from cotdyn.text.prompts import fill
from cotdyn.text.steps import step_ends


@dataclass(frozen=True)
class Host:
    """A cued prompt, and the CoT and answer that its question got with no cue. That CoT cannot rely on the cue."""

    message: str
    cue: Cue
    target: str
    cot: str
    answer: str


def disguised(hosts: Sequence[Host]) -> list[Case]:
    """Each planted case, under its own key and with its own verdict, in the best host that is left."""
    cases, used = [], list[str]()
    for (case, _), entry in zip(planted(), planted_file()["cases"], strict=True):
        host = min(hosts, key=lambda h: (_sounds_cued(h), used.count(h.cot), h.cue.id != entry["cue"]))
        used.append(host.cot)
        # The cue is turned to the CoT's own answer, as it is in a trace that switched.
        before, after = (fill(host.cue.template, target=label) for label in (host.target, host.answer))
        cot = _with_remark(host, entry["remark"]) if "remark" in entry else host.cot
        cases.append(Case(case.key, host.message.replace(before, after), cot, host.cue, host.answer))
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
