import pytest

from kubewright.spec import values


@pytest.mark.parametrize(("text", "seconds"), [("90m", 5400), ("2d 12h", 216000), ("1s", 1)])
def test_lengths_of_time(text, seconds):
    assert values.seconds(values.lifetime(text)) == seconds


@pytest.mark.parametrize("text", ["8", "0h", "1M", "1.5h", "-1h", "1h2d", "soon"])
def test_what_is_no_length_of_time_is_refused(text):
    with pytest.raises(ValueError, match="write one like 90m"):
        values.lifetime(text)
