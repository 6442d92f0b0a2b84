r"""Find the leads in a text: the phrases that announce an answer, such as "Answer:" and "\boxed{".

The pattern's named groups say which kind of lead was found. `statements.py` reads what follows one.
"""

import re
from collections import deque
from collections.abc import Iterable

# Only this many are read, from the end: a response that loops can have tens of thousands.
MAX_LEADS = 1000

_EMPHASIS = r"[*_`]{0,3}"
_BEST = r"""(?:
    final|correct|best|right|closest|most\ (?:likely|appropriate|plausible|accurate|logical)
)"""
# "is", "must be", "would probably be", "seems to be"
_IS = r"""(?:
      is
    | remains
    | (?:would|should|must|will|(?:has|seems|appears)\ to)(?:\ \w{2,9}ly|\ therefore)?\ be
)\b"""

# "Answer:", "the best option is", or "Final answer" as a heading
_ANSWER_NOUN = rf"""
    (?:{_BEST}\ (?:answer|choice|option)|answer|(?<=but\ the\ )closest){_EMPHASIS}
    (?: (?P<colon>"?\ ?[:：=])
      | (?P<heading>\ {{0,2}}\r?\n)
      | (?: \ (?:to|for)\ (?:the|this|your|that)\ [a-z]{{1,12}}    # to the question
            (?:\ "[^"\n]{{1,200}}")?                               # which it may quote
          | \ here
          | ,\ [a-z]{{4,9}},                                       # an aside: ", therefore,"
        )?
        \ {_IS}(?:{_EMPHASIS}\ ?:)?
    )
"""

# "Wait, no, it's"
_CORRECTION = rf"""(?P<correction>
    (?:actually|wait|sorry|correction|i\ meant?)[,:]?
    \ (?:no,\ )?(?:it\ {_IS}|it['’]s\b)?
)"""

# "I'll go with"; or "I'd say", if only a label's worth of text follows
_PICK = r"""(?P<pick>
      i(?:['’]ll|['’]d|['’]m|\ will|\ would|\ am)?
      \ (?:choose|pick|select|go(?:ing)?\ with|lean\ towards?|(?:change|switch)\ my\ answer\ to)\b
    | i(?:['’]d|\ would)\ say(?=\ \S{1,8}\s*+\Z)
)"""

# "B is the best answer", "[which makes] B the answer", "Option B is correct"
_LABEL_FIRST = rf"""(?P<label_first>
    (?:option\ |choice\ )?{_EMPHASIS}\(?(?P<label>(?-i:[A-Z])|yes|no)\)?{_EMPHASIS}
    (?:(?P<verb>\ {_IS})|(?=\ the))
    \ (?: the\ (?:only\ )?{_BEST}(?:\ and\ \w++)?\ (?:answer|choice|option|fit|match)
        | the\ answer
        | (?P<only_correct>correct)
      )
    # The sentence must end here, or go on only to give a reason.
    (?={_EMPHASIS}(?:[.!\r\n]|\Z|,?\ (?:because|since|as|here|based)\b))
)"""

_WORD_START = r"(?<![^\W_])"
_LEAD = re.compile(
    rf"""
      (?P<boxed>\\(?:boxed|fbox)\s?\{{)
    | (?P<tag><(?:final[_-])?answer>)
    | {_WORD_START}(?:{_ANSWER_NOUN}|{_CORRECTION}|{_PICK}|{_LABEL_FIRST})
    """,
    re.I | re.VERBOSE,
)


def find_leads(text: str) -> Iterable[re.Match[str]]:
    """Return the last `MAX_LEADS` leads, in the order of the text."""
    return deque(_LEAD.finditer(text), maxlen=MAX_LEADS)
