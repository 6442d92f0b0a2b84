"""Have a model answer an open question at once, by writing on from probe 0."""

from collections.abc import Iterable, Iterator

from cotdyn.engines.protocol import Completion, Engine, Request, pull_from
from cotdyn.engines.whole_answers import given_space
from cotdyn.models import Model
from cotdyn.questions import kind_of
from cotdyn.records import NoCotAnswer, ReadTrace
from cotdyn.stages.probe import probes_of


def answer_without_cot(
    engine: Engine, model: Model, traces: Iterable[ReadTrace]
) -> Iterator[NoCotAnswer]:
    too_long = []

    def requests() -> Iterator[Request]:
        # Sorting puts prompts that begin alike together, so the engine can reuse its cache.
        for read in sorted(traces, key=lambda read: read.trace.prompt):
            key = str(read.reading.no_cot_key)
            suffix = probes_of(read, model).cuts[0].suffix
            # A space belongs to the token of the word after it, so the model is to write it.
            tokens = engine.tokenizer.encode(read.probe_prefix + suffix.rstrip(" "))
            tokens.extend(given_space(engine.tokenizer, suffix, kind_of(read.trace.labels)))
            if len(tokens) + NoCotAnswer.MAX_TOKENS > engine.context:
                too_long.append(NoCotAnswer(key, "", finished=False))
            else:
                yield Request(key, tokens, NoCotAnswer.MAX_TOKENS)

    for completion in engine.generate(pull_from(requests())):
        assert isinstance(completion, Completion)
        text = completion.text
        if text is None:
            text = engine.tokenizer.decode(completion.tokens, continuing=True)
        yield NoCotAnswer(completion.request.key, text, finished=completion.finish == "stop")
    yield from too_long
