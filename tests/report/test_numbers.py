import pytest

from cotdyn.layout.columns import number


@pytest.mark.parametrize(
    ("value", "digits", "text"),
    [
        (47.499999999999996, 0, "48"),
        (47.49, 0, "47"),
        (46.5, 0, "47"),
        (-2.5, 0, "−3"),
        (0.125, 2, "0.13"),
        (-0.001, 2, "0.00"),
        (-1.26, 1, "−1.3"),
    ],
)
def test_a_number_is_rounded_as_on_paper(value, digits, text):
    assert number(value, digits) == text
