import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from botocore.exceptions import ClientError
from servers import s3 as s3_server

from stayrank.errors import LakeError
from stayrank.lake import Lake, s3, tables
from stayrank.lake.store import Store
from stayrank.schemas import Column, Table
from stayrank.schemas.facts import ForecastFacts
from stayrank.schemas.rankings import RANKINGS
from stayrank.schemas.releases import WITHDRAWALS


@pytest.fixture(scope="module")
def bucket():
    with s3_server() as location:
        yield location


@pytest.fixture
def store(bucket, request):
    return Store(f"{bucket}/{request.node.name}")


def test_a_read_is_one_request_and_one_version_under_a_writer(store):
    versions, reads = [bytes([n]) * 2_000_000 for n in range(11)], []
    store.put("file", versions[0])

    # A writer in a free-running thread makes moto answer 500 now and then, and so adds retries.
    def overwrite_before_the_body_is_read(model, **_):
        if model.name != "PutObject":
            reads.append(model.name)
            store.put("file", versions[len(reads)])

    events = store._files._client.meta.events
    events.register("after-call.s3", overwrite_before_the_body_is_read)
    try:
        found = [store.get("file") for _ in range(10)]
    finally:
        events.unregister("after-call.s3", overwrite_before_the_body_is_read)
    assert [*map(versions.index, found)] == [*range(10)]
    assert reads == ["GetObject"] * 10


def test_files_are_listed_stamped_and_deleted(store):
    for name in ("t/a.1", "t/b.1", "t/deeper/a.2", "t2/a.3"):
        store.put(name, b"old")
    assert (store.names("t"), store.names("t", "a."), store.names("none")) == (
        ["a.1", "b.1"],
        ["a.1"],
        [],
    )
    before = store.stamps("t")
    store.put("t/a.1", b"new")
    assert [name for name, stamp in store.stamps("t").items() if stamp != before[name]] == ["a.1"]
    store.delete("t/a.1")
    assert store.get("t/a.1") is None


def test_a_mistyped_bucket_is_not_an_empty_lake(bucket):
    lake = Lake(f"{bucket}-typo/x")
    for key in ((), ("2024-W01",)):
        with pytest.raises(LakeError, match=r"bucket's name.*does not exist"):
            lake.read(RANKINGS, *key)


def test_writers_take_turns(store):
    def count(_):
        with store.lock("count"):
            store.put("count", (store.get("count") or b"") + b"x")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(count, range(9)))
    assert store.get("count") == b"x" * 9


def test_a_lock_outlasts_its_lease_only_while_its_holder_lives(store, monkeypatch):
    monkeypatch.setattr(s3, "LEASE_SECONDS", 2)

    def take():
        with store.lock("city"):
            return True

    with ThreadPoolExecutor() as pool, store.lock("city"):
        waiter = pool.submit(take)
        time.sleep(3)
        assert not waiter.done()
        s3._held.get()[0]._released.set()  # stops renewing, as a killed or frozen process does
        assert waiter.result(60)
        with pytest.raises(LakeError, match="renew its lock"):
            store.put("late", b"")
    assert store.get("late") is None


def test_a_footer_is_read_by_range_and_only_once_while_its_file_stays(store):
    lake, sizes = Lake(store.location), []
    rows = pd.DataFrame(
        {"city": [f"{n**7:x}" for n in range(300_000)], "withdrawn_at": pd.Timestamp.now("UTC")}
    )
    lake.write(WITHDRAWALS, rows, facts=ForecastFacts(cities=[*rows["city"][:2_000]]))

    def count(parsed, **_):
        sizes.append(parsed["ContentLength"])

    events = store._files._client.meta.events
    events.register("after-call.s3.GetObject", count)
    try:
        assert [lake.footers(WITHDRAWALS)[0].rows for _ in range(3)] == [len(rows)] * 3
    finally:
        events.unregister("after-call.s3.GetObject", count)
    assert len(sizes) == 2
    assert sum(sizes) < len(store.get("withdrawals/all.parquet")) / 20
    lake.write(WITHDRAWALS, rows.head(1))
    assert lake.footers(WITHDRAWALS)[0].rows == 1


def test_days_footers_come_from_one_index_unless_their_files_changed(store):
    lake, keys = Lake(store.location), []
    table = Table("days", "", (Column("day", "date", ""),), period="day", dated_by=("day",))
    days = pd.DataFrame({"day": pd.date_range("2025-01-01", periods=5)})
    lake.write(table, days)
    lake.index_footers(table)
    lake.write(table, days.take([0, 0]), "2025-01-01")
    tables._footer_with_stamp.cache_clear()

    def note(params, **_):
        keys.append(params["Key"].partition("/")[2])

    events = store._files._client.meta.events
    events.register("before-parameter-build.s3.GetObject", note)
    try:
        assert [footer.rows for footer in lake.footers(table)] == [2, 1, 1, 1, 1]
    finally:
        events.unregister("before-parameter-build.s3.GetObject", note)
    assert keys == [f"{tables.INDEXES}/days", "days/2025-01-01.parquet"]


def test_locks_are_taken_and_freed_where_the_store_limits_writes_to_a_key(store, monkeypatch):
    monkeypatch.setattr(s3, "LEASE_SECONDS", 5)
    last_write = [0.0]

    def throttle(**_):
        if time.monotonic() - last_write[0] < 0.15:
            raise ClientError({"Error": {"Code": "TooManyRequests"}}, "PutObject")
        last_write[0] = time.monotonic()

    events = store._files._client.meta.events
    events.register("before-call.s3.PutObject", throttle)
    try:
        for _ in range(4):
            with store.lock("busy"):
                (name,) = store.names(".locks")
            assert store.get(f".locks/{name}") == s3.FREE
    finally:
        events.unregister("before-call.s3.PutObject", throttle)
