"""The study's shipped records are those of its design."""

from cotdyn.config import reading
from cotdyn.pipeline import shipped
from cotdyn.pipeline.joined import Joined
from cotdyn.store import bundle


def records_of(name, out):
    return Joined.of_folder(out / bundle.unpack(shipped.records_of(name), out))


def test_the_records_follow_the_design_on_questions_that_the_pilot_did_not_use(tmp_path):
    study, pilot = (records_of(name, tmp_path) for name in ("study", "pilot"))
    _, design = reading.read("study")
    assert (study.manifest.seed, study.manifest.hypotheses) == (design.seed, design.hypotheses)
    for stored, model in zip(study.manifest.models, design.models, strict=True):
        assert stored.int8 and stored.settings["max_new_tokens"] == model.max_new_tokens

    questions = {trace.question_id for trace in study.traces}
    assert (len(study.traces), len(questions)) == (2200, 400)
    assert questions.isdisjoint(trace.question_id for trace in pilot.traces)
    assert shipped.records_of("study").stat().st_size < 15e6
