import pandas as pd

from stayrank.config import Settings
from stayrank.lake import Lake
from stayrank.schemas.searches import SEARCHES, SHOWN_HOTELS
from stayrank.tasks.searches import list_shown_hotels


def test_it_follows_new_changed_and_removed_days_and_reads_no_earlier_one(tmp_path, monkeypatch):
    lake, settings, read = Lake(tmp_path), Settings(lake=str(tmp_path)), []
    original = Lake.read_arrow
    monkeypatch.setattr(Lake, "read_arrow", lambda *a, **k: read.extend(a[2:]) or original(*a, **k))

    def show(day, *hotels):
        rows = pd.DataFrame({"hotel_id": hotels, "position": 1, "price": 9, "search_id": hotels})
        time = pd.Timestamp(2025, 1, day, tz="UTC")
        lake.write(SEARCHES, rows.assign(city="Paris", searched_at=time), f"2025-01-0{day}")

    def first_days():
        read.clear()
        list_shown_hotels.fn(settings)
        rows = lake.read(SHOWN_HOTELS)
        return dict(zip(rows["hotel_id"], rows["first_shown"].dt.day, strict=True))

    show(1, "a")
    show(2, "a", "b")
    assert first_days() == {"a": 1, "b": 2}
    show(2, "c")
    show(3, "a", "b")
    assert first_days() == {"a": 1, "b": 3, "c": 2}
    assert [key for key in read if key.startswith("2025")] == ["2025-01-02", "2025-01-03"]
    lake.delete(SEARCHES, "2025-01-01")
    assert first_days() == {"a": 3, "b": 3, "c": 2}
