import pytest

from kubewright.base import deadline


@pytest.mark.parametrize(
    ("seconds", "gets_on_until", "passes_at"),
    [(100, 0, 101), (100, 40, 101), (100, 80, 152), (100, 250, 305), (100, 10_000, 1019), (0, 10_000, 1)],
)
def test_a_deadline_moves_only_with_progress(monkeypatch, seconds, gets_on_until, passes_at):
    now = 0
    monkeypatch.setattr(deadline.time, "monotonic", lambda: now)
    waiting = deadline.Deadline(seconds, lambda: min(now, gets_on_until))
    while not waiting.passed():
        now += 1
    assert now == passes_at


def test_progress_is_not_asked_for_where_all_goes_well():
    assert not deadline.Deadline(1e9, lambda: pytest.fail("it was asked")).passed()
