import pytest
from solution import seconds


@pytest.mark.parametrize(("text", "expected"), [("45s", 45), ("1h 30m", 5400), ("1.5d", 129600), ("-2m", -120)])
def test_durations(text, expected):
    assert seconds(text) == pytest.approx(expected)


@pytest.mark.parametrize("text", ["", "10", "30m 1h"])
def test_other_texts_are_refused(text):
    with pytest.raises(ValueError):  # noqa: PT011
        seconds(text)
