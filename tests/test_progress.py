from queue import Queue

from stayrank import progress


def test_a_long_step_says_what_it_has_counted_and_a_short_one_nothing(monkeypatch):
    said = Queue()
    with progress.reported("quick", said.put):
        assert [*progress.counted("ab", "letters")] == ["a", "b"]
    assert said.empty()

    monkeypatch.setattr(progress, "EVERY_SECONDS", 0.01)
    with progress.reported("read searches", said.put):
        for day in progress.counted(range(1_000), "days"):
            while day == 12 and not (line := said.get(timeout=30)).endswith(": 12 of 1,000 days"):
                pass
    assert line.startswith("working   read searches (")
