import pytest
from solution import seconds

VALID = {"1w1d1h1m1s1ms": 694861.001, "5m 5ms": 300.005, " - 1 H 2 S ": -3602, "0s": 0, "250MS": 0.25, "007m": 420}
INVALID = ["-", "s", "1m 1m", "1h -5m", "--1s", "1 0s", "1.s", ".5s", "1e3s", "1 m s", "+1s", "1ms 1s", "1y"]


@pytest.mark.parametrize(("text", "expected"), VALID.items())
def test_durations(text, expected):
    assert seconds(text) == pytest.approx(expected)


@pytest.mark.parametrize("text", INVALID)
def test_other_texts_are_refused(text):
    with pytest.raises(ValueError):  # noqa: PT011
        seconds(text)
