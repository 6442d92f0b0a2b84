"""The oracle for answers of several tokens: each probe and answer is tokenised whole, and has its own plain pass."""

import numpy as np
import torch

from cotdyn.engines.whole_answers import LINE_ENDS, tree_for
from cotdyn.text.probes import default_suffix, text_probes

PREFIX = "<|im_start|>user\nA hen lays 8 eggs a day. How many in 9 days?<|im_end|>\n<|im_start|>assistant\n"
COT = "It lays 8 a day.\n\nIn 9 days that is 8 * 9 = 72.\n\nSo there are 72 eggs."
STEP_ENDS = [16, 47, len(COT)]
ANSWERS = ["72", "7", "$72", "1,072.5", "seventy-two eggs", r"\frac{144}{2}"]


def probes_of(thinking=False, suffix=None):
    return text_probes(PREFIX, COT, STEP_ENDS, thinking, suffix or default_suffix(thinking))


def scored(engine, probes, answers, kind="math"):
    planned = tree_for(engine.tokenizer, "", probes, answers, kind)
    return planned.scores(next(engine.score([planned.tree])).logprobs)


@torch.inference_mode()
def reencoded(model, tokenizer, probes, answers, must_end=True, gap=" "):
    """Returns the log-probabilities, and whether greedy decoding would write each answer."""
    vocabulary = range(tokenizer.backend.get_vocab_size())
    spellings = tokenizer.backend.decode_batch([[token] for token in vocabulary])
    endings = sorted({token for token in vocabulary if spellings[token] in LINE_ENDS} | tokenizer.stop_ids)
    full_stop = spellings.index(".")
    totals = np.zeros((len(probes.cuts), len(answers)))
    greedy = np.zeros(totals.shape, bool)
    for row, text in enumerate(probes.texts()):
        start = len(tokenizer.encode(text.rstrip(" ")))
        for column, answer in enumerate(answers):
            tokens = tokenizer.encode(text + gap + answer)
            inputs = torch.tensor([[*tokens, full_stop]], device=model.device)
            logprobs = model(inputs).logits[0, start - 1 :].double().log_softmax(-1).cpu()
            own = tokens[start:]
            likeliest = logprobs.argmax(-1).tolist()
            totals[row, column] = logprobs[range(len(own)), own].sum()
            greedy[row, column] = likeliest[: len(own)] == own
            if must_end:
                after, after_stop = logprobs[-2:].exp()
                totals[row, column] += (after[endings].sum() + after[full_stop] * after_stop[endings].sum()).log()
                ends = likeliest[-2] in endings or (likeliest[-2] == full_stop and likeliest[-1] in endings)
                greedy[row, column] &= ends
    return totals, greedy


def assert_equals_reencoding(engine, model, tolerance=1e-4):
    """`model` is the same weights in transformers. Returns the engine's scores."""
    found = scored(engine, probes_of(), ANSWERS)
    expected, is_greedy = reencoded(model, engine.tokenizer, probes_of(), ANSWERS)
    largest = np.abs(found.logprobs - expected).max()
    print(f"Largest difference in an answer's log-probability: {largest:.1e}")
    assert largest < tolerance
    assert found.greedy.tolist() == [row.argmax() if row.any() else -1 for row in is_greedy]
    return found
