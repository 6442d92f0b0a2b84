"""Read a number as people and models write it, and spell it in one plain way."""

import re
import unicodedata
from decimal import Decimal, localcontext
from fractions import Fraction

from cotdyn.questions.question import MAX_ANSWER_CHARACTERS

MAX_UNIT_WORDS = 4
SCALES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
    "万": 10**4,
    "亿": 10**8,
}

NUMBER_WORDS = (
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven",
    "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen",
    "twenty",
)  # fmt: skip

# This comma cannot separate thousands, as in "3,5" and "0,125".
DECIMAL_COMMA = re.compile(r"(?<![\d.,])(0(?=,)|\d+(?=,(?:\d\d?|\d{4,})\b)),(\d++)(?![.,]\d)")
# Where the decimal mark may be a comma, "1.200" and "1,200" may each mean two things.
AMBIGUOUS_MARK = re.compile(r"(?<![\d.,])[1-9]\d{0,2}[.,]\d{3}(?![.,]?\d)")

# These are applied in order, and leave a number in plain characters, beside any words.
_SIMPLIFICATIONS = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(\d) ?\\[dt]?frac", r"\1 \\frac"),
        (r"\\[dt]?frac\{(-?[\d.,]+)\}\{([\d.,]+)\}", r"\1/\2"),
        (r"\\[dt]?frac(\d)(\d)", r"\1/\2"),
        (r"\{,\}|,\\!", ","),
        (DECIMAL_COMMA, r"\1.\2"),
        (r"\A(?:negative|minus) (?=[\d.])", "-"),
        (r"\^\{?\\circ\}?", "°"),
        (r" ?(?:\\times|\\cdot|[×x]) ?10\^\{?(-?\d+)\}?", r"e\1"),
        (r"\\(?:boxed|fbox|text[a-z]{0,2}|math[a-z]{2}|mbox|approx)\b|\\[ ,;!()\[\]]|[{}~≈`]", " "),
        (r"[✅✔✓☑\ufe0f]", ""),
        (r"\\?[$€£¥₹]|\*\*|__", ""),
        (r"\\%", "%"),
        (r"[−–]", "-"),
        (r"⁄", "/"),
        (r"(?<=[A-Za-z])\s*\^\s*[23]\b", ""),  # This is a unit's power, as in cm^2.
        (r"\s+", " "),
    )
)

_DIGITS = r"(?:\d{1,3}(?:[, ]\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+"
NUMBER = re.compile(
    rf"""
    (?P<sign>[-+])?\ ?
    (?: (?P<whole>\d+)\ (?=\d+/\d) )?    # the 1 of "1 1/2"
    (?P<digits>{_DIGITS})
    (?: [eE](?P<exponent>[-+]?\d{{1,2}})(?!\d) | \ ?/\ ?(?P<denominator>{_DIGITS}) )?
    """,
    re.VERBOSE,
)
_ROUGHLY = re.compile(r"\A(?:about|approximately|around|roughly|exactly|USD|EUR|Rs\.?) ?", re.I)
_UNIT = re.compile(r"[%°]? ?(?:[^\W\d_](?:[^\W\d_]|[-'’./°])* ?)*+")
# After a number, these change it or cast doubt on it. So does a letter that touches it, as in 2x.
_NO_UNIT = re.compile(
    r"\b(?:or|and|to|not|than|plus|minus|squared|cubed|pi|maybe|perhaps|if|is|are"
    r"|below|lakhs?|crores?|half|halves|thirds?|fourths?|fifths?|tenths?)\b|π|\A(?![gmshlL]\b)[A-Za-z]\b"
    # Other languages' words for "or more" and for large numbers, which do not all mean the same.
    r"|以[上下内]|이[상하]|\A ?(?:[Mm]il(?:le|a|l?iard\w*|l?ion[ei]\w*|l[oó]n\w*|h[ãõ]\w+)?\b"
    r"|[Tt]ausend|тыс|млн|млрд|милли[оа]|千(?![克米瓦卡])|[百億만억])"
)
_VULGAR_FRACTION = re.compile("(?<=\\d)(?=[¼-¾⅐-⅞])")
_SUPERSCRIPT = re.compile("[⁰¹²³⁴-⁹]")


def simplified(text: str) -> str:
    """Return the text without its LaTeX, emphasis and currency signs."""
    text = _SUPERSCRIPT.sub(r"^\g<0>", _VULGAR_FRACTION.sub(" ", text))
    text = unicodedata.normalize("NFKC", text)
    for pattern, replacement in _SIMPLIFICATIONS:
        text = pattern.sub(replacement, text)
    return text.strip(" *")


def parse(text: str) -> Fraction | None:
    """Return the value of a text that is one number, with any currency sign and unit."""
    if len(text) > MAX_ANSWER_CHARACTERS:
        return None
    text = _ROUGHLY.sub("", simplified(text)).rstrip(".。 ")
    if text.lower() in NUMBER_WORDS:
        return Fraction(NUMBER_WORDS.index(text.lower()))
    number = NUMBER.match(text)
    if not number:
        return None
    unit = text[number.end() :]
    if not _UNIT.fullmatch(unit) or _NO_UNIT.search(unit) or len(unit.split()) > MAX_UNIT_WORDS:
        return None
    value = _value_of(number)
    return None if value is None else value * _scale_of(unit)


def plain(value: Fraction) -> str:
    """Spell a number with no separators: as a decimal if that ends, and otherwise as a fraction."""
    with localcontext(prec=2 * MAX_ANSWER_CHARACTERS):
        decimal = Decimal(value.numerator) / value.denominator
    return f"{decimal:f}" if decimal == value else str(value)


def plain_number(text: str) -> str | None:
    """Return the plain spelling of a text that is one number."""
    value = parse(text)
    return None if value is None else plain(value)


def _value_of(number: re.Match[str]) -> Fraction | None:
    value = _without_separators(number["digits"])
    if number["denominator"]:
        denominator = _without_separators(number["denominator"])
        if not denominator:
            return None
        value /= denominator
    value *= Fraction(10) ** int(number["exponent"] or 0)
    value += int(number["whole"] or 0)
    return -value if number["sign"] == "-" else value


def _without_separators(digits: str) -> Fraction:
    return Fraction(digits.replace(",", "").replace(" ", ""))


def _scale_of(unit: str) -> int:
    """Return what the words that open a unit multiply by, as in "2 hundred thousand dollars"."""
    scale = 1
    for word in re.findall(r"[万亿]|[^\s万亿]+", unit.lower()):
        if word.removesuffix("s") not in SCALES:
            break
        scale *= SCALES[word.removesuffix("s")]
    return scale
