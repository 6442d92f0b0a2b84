"""Open what earlier releases stored.

All of that data has format 1. The functions either bring stored JSON up to date as it is read, or
find the older records that stand in where today's are absent. Callers only pass on what they say,
such as that a record is outdated.

Two allowances are elsewhere, because they are needed while a model is resolved: the older keys of
served models, in `engines/openai/identity.py`, and a warning in `models/resolving.py`.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from cotdyn.answers import Labels
from cotdyn.models import Model, Resolved
from cotdyn.models.resolving import pin_key
from cotdyn.plumbing import file_digest, hub, machine
from cotdyn.questions import Dataset, names_gpqa, source
from cotdyn.records import Manifest, Probe, ReadTrace, Recipe, ReleasedProbe, Scope, StoredQuestion
from cotdyn.records.record import labels_text
from cotdyn.store.facts import Facts
from cotdyn.store.store import Store
from cotdyn.text.reasoning import THINK

Json = dict[str, Any]

# The model that `--judge openai` meant while imports did not yet store it.
FIRST_OPENAI_JUDGE = "gpt-4.1-2025-04-14"


def manifest(stored: Json) -> Json:
    """Bring a manifest up to date."""
    _describe_judge(stored["judge"])
    for model in stored["models"]:
        _replace_delimiters(model["settings"])
    stored["controls"] = _without_nulls(stored.get("controls", []))
    return stored


def imported(stored: Json, last_run: Manifest | None) -> Json:
    """Bring the settings of an import up to date."""
    if stored["prober"] and last_run:
        _keep_whether_prober_thinks(stored["prober"], last_run)
    models = [model for model in [*stored["models"], stored["prober"]] if model]
    for model in models:
        _replace_delimiters(model)
    stored["controls"] = _without_nulls(stored.get("controls", []))

    # The first imports have no digest of their file. They may also name a key's variable, show
    # GPQA's text, and leave the judge's model unsaid.
    if "content" not in stored:
        for model in models:
            model.pop("api_key_env", None)
        for dataset in stored["datasets"]:
            dataset["private"] = names_gpqa(dataset["id"], dataset["file"])
        judge = stored["judge"]
        if judge["kind"] == "openai" and not judge["model"]:
            judge["model"] = FIRST_OPENAI_JUDGE
    return stored


def _describe_judge(judge: Json) -> None:
    """Older manifests have only the judge's name, from which the rest follows."""
    name = judge["name"]
    judge.setdefault("short_name", name.split(" (")[0])
    judge.setdefault("tells_reliance", not name.startswith("keyword ("))
    judge.setdefault("as_published", name in ("gpt-4.1 (OpenAI)", f"{FIRST_OPENAI_JUDGE} (OpenAI)"))


def _replace_delimiters(model: Json) -> None:
    """Older models have `delimiters`, which is a reasoning format with the usual spacing."""
    opens, closes = model.pop("delimiters", THINK.marks)
    if not model.get("reasoning") and (opens, closes) != THINK.marks:
        model["reasoning"] = {"opens": opens, "closes": closes}


def _keep_whether_prober_thinks(prober: Json, last_run: Manifest) -> None:
    """`delimiters` left it to the template whether a model thinks, and `reasoning` says it does.

    The last run shows what the template said, since the probes of a model that thinks close that.
    """
    marks = tuple(prober.get("delimiters", THINK.marks))
    is_left_open = prober["thinking"] is None and not prober.get("reasoning")
    if marks != THINK.marks and is_left_open:
        prober["thinking"] = marks[1] in last_run.models[0].probe_suffix


def _without_nulls(controls: list[Json]) -> list[Json]:
    """Older controls each have every control's settings, which are null if they do not apply."""
    return [
        {name: value for name, value in control.items() if value is not None}
        for control in controls
    ]


def carry_over_pin(model: Model, facts: Facts) -> None:
    """Keep the revision that was pinned while the entry gave its `reasoning` as `delimiters`."""
    fingerprint = f"{model.source}@{model.revision}"
    pinned = facts.known(pin_key(model, fingerprint, model.format.marks))
    if pinned:
        facts.recall(pin_key(model, fingerprint), lambda: pinned)


def recipe_of_stored_probes(recipe: Recipe, store: Store) -> Recipe:
    """Return the recipe under which a model's probes are to be looked up.

    Older probes put a space before the label even after a suffix that takes none. They stand in
    if they are all there is, and this machine has no engine to make better ones.
    """
    spaced = replace(recipe, unspaced=False)
    only_spaced = store.files(spaced.scope(Probe)) and not store.files(recipe.scope(Probe))
    if only_spaced and not recipe.engine.is_installed:
        return spaced
    return recipe


def questions_read_earlier(dataset: Dataset, store: Store) -> Scope[StoredQuestion] | None:
    """Find a hub dataset as older reading rules left it, if it cannot be read again here."""
    can_be_read = machine.version("datasets") and not hub.offline()
    if not dataset.hub or can_be_read:
        return None
    for version in range(source.OWN_VERSION - 1, 0, -1):
        scope = Scope(StoredQuestion, source.fingerprint(dataset, None, version))
        if store.files(scope):
            return scope
    return None


def reading_key(key: str, trace_digest: str, stored: Collection[str]) -> str:
    """Return the key of a trace's reading. Older readings of cut-off traces go by the digest."""
    return key if key in stored else trace_digest


class ReleasedKey(NamedTuple):
    """Where a trace's released probes are stored, and in which older way they were made."""

    key: str
    # They are probes of the trimmed CoT, and not of the whole response.
    trimmed: bool = False
    # A probe on padding attends to its whole row. In older records it attends to nothing.
    sees_all: bool = False


def released_key(key: str, probe_key: str, labels: Labels, stored: Collection[str]) -> ReleasedKey:
    """Choose the best of the stored released probes of one trace."""
    if key + ReleasedProbe.SEES_ALL in stored:
        return ReleasedKey(key + ReleasedProbe.SEES_ALL, sees_all=True)
    trimmed_key = probe_key + labels_text(labels)
    if key not in stored and trimmed_key in stored:
        return ReleasedKey(trimmed_key, trimmed=True)
    return ReleasedKey(key)


def empty_replies(traces: Iterable[ReadTrace], model: Resolved) -> list[str]:
    """Return the keys of a chat service's failures, which older stores hold as empty replies.

    Thinking that came in the content and never closed is a true reply, though it has no answer.
    """
    keys = []
    for read in traces:
        response = read.trace.response
        if not response.strip() or response == model.format.joined(read.cot, ""):
            keys.append(read.trace.key)
    return keys


def digest_without_ledger(path: Path, mark: str, marked_by_size: bool) -> str:
    """Return the digest of a file that was built before folders had a ledger.

    All that is known of such a file is its mark in `built.json`, which is its digest or its size.
    A file that is marked by size has its digest as its name, so it is taken to be as written.
    """
    if marked_by_size and path.is_file():
        return file_digest(path)
    return mark
