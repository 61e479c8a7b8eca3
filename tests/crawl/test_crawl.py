import json
import logging
import os
import time
from datetime import UTC, datetime, timedelta
from threading import Barrier, Event

import pandas as pd
import pytest
from review_site import gather, lake_text, page_of, project, review_site

from stayrank.crawl import crawler
from stayrank.crawl.archive import Archive
from stayrank.lake import Lake
from stayrank.schemas.reviews import PAGE_FACTS, REVIEWS
from stayrank.tasks.hotels import list_hotels
from stayrank.tasks.pages import crawl_pages, expire_pages


@pytest.fixture
def site():
    with review_site() as site:
        yield site


def hotels(site, *names):
    return pd.DataFrame({"hotel_id": names, "url": [f"{site.url}/{name}/1" for name in names]})


def reviews(settings):
    return Lake(settings.lake).read(REVIEWS).sort_values(["hotel_id", "date"])


def numbers(settings):
    return list(reviews(settings)["text"].str.extract(r"(\d+)")[0].astype(int))


def test_one_bad_hotel_never_stops_the_others(site, tmp_path):
    accented = page_of([{"reviewBody": "Café was good."}]).decode().encode("cp1252")
    with review_site() as other:
        good = {
            "busy": [(429, {"Retry-After": "0"}, b""), page_of([1])],
            "charset": (200, {"Content-Type": "text/html; charset=latin1"}, accented),
            "plain": page_of([1], "http://[broken"),
            "strays": page_of([1], f"{other.url}/2"),
        }
        bad = {
            "broken": 500,
            "hangs": lambda _: time.sleep(4),
            "loops": (301, {"Location": "/loops/1"}, b""),
            "leaves": (302, {"Location": other.url}, b""),
            "banned": page_of([1]),
            "huge": page_of(range(2_000)),
        }
        site.paths = {f"/{name}/1": answer for name, answer in (bad | good).items()}
        site.paths["/robots.txt"] = b"User-agent: *\nDisallow: /banned"
        listed = hotels(site, *bad, *good)
        listed.loc[len(listed)] = ["typo", "see the brochure"]
        limits = {"retries": 1, "timeout_seconds": 1.5, "max_page_megabytes": 0.05}
        settings = project(tmp_path, listed, **limits)
        crawled, *_ = gather(settings)
        assert not other.log and not site.times("/banned/1")
    assert crawled.is_good
    assert set(crawled.tables["Problems"]["hotel_id"]) == {*bad, "strays", "typo"}
    found = reviews(settings).set_index("hotel_id")["text"]
    assert list(found.index) == list(good) and found["charset"] == "Café was good."


def test_a_site_that_is_down_fails_the_stage_and_removes_nothing(site, tmp_path):
    settings = project(tmp_path, hotels(site, "a"))
    assert gather(settings)[0].status == "failed"
    site.list_reviews("a", [2, 1])
    gather(settings)
    site.paths["/a/1"] = 500
    assert gather(settings)[0].status == "failed"
    assert numbers(settings) == [1, 2]


def test_hosts_are_crawled_side_by_side(site, tmp_path):
    both = Barrier(2, timeout=20)
    with review_site() as other:
        for one in (site, other):
            one.paths["/a/1"] = lambda handler: (both.wait(), handler.send(page_of([1])))
        listed = pd.concat([hotels(site, "a"), hotels(other, "a").assign(hotel_id="b")])
        assert gather(project(tmp_path, listed))[0].rows_out == 2


def test_later_crawls_download_only_what_is_new(site, tmp_path):
    site.list_reviews("a", range(12, 0, -1))
    settings = project(tmp_path, hotels(site, "a"))
    gather(settings)
    site.bodies.clear()
    assert [o.status for o in gather(settings)] == ["unchanged"] * 2 + ["skipped"] + [
        "unchanged"
    ] * 2
    assert site.bodies == []
    site.list_reviews("a", [1, *range(15, 1, -1)])  # the oldest is now pinned to the top
    assert gather(settings)[1].rows_in == 2
    assert site.bodies == ["/a/1", "/a/2"]
    assert numbers(settings) == list(range(1, 16))


def test_a_list_with_the_oldest_first_is_checked_at_its_end(site, tmp_path):
    settings = project(tmp_path, hotels(site, "a"))
    for count in (5, 6, 7, 11):
        site.list_reviews("a", range(count))
        gather(settings)
        assert numbers(settings) == list(range(count))


def test_the_page_cap_and_a_circle_of_pages(site, tmp_path):
    site.list_reviews("a", range(12, 0, -1))
    site.paths["/a/4"] = page_of([3, 2, 1], "/a/1")
    for cap, count, bodies in ((2, 6, 2), (2, 6, 2), (50, 12, 4)):
        gather(settings := project(tmp_path, hotels(site, "a"), max_pages=cap))
        assert (len(numbers(settings)), len(site.bodies)) == (count, bodies)


@pytest.mark.parametrize("new_meanwhile", [0, 4])
@pytest.mark.parametrize("saves", range(3))
def test_a_crawl_resumes_after_a_crash(site, tmp_path, monkeypatch, saves, new_meanwhile):
    settings, save, done = project(tmp_path, hotels(site, "a")), Archive.save, []
    site.list_reviews("a", range(6, 0, -1))
    gather(settings)

    def crash(*given):
        if len(done) == saves:
            raise SystemExit
        done.append(save(*given))

    site.list_reviews("a", range(16, 0, -1))
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Archive, "save", crash)
        gather(settings)
    site.list_reviews("a", range(16 + new_meanwhile, 0, -1))
    site.bodies.clear()
    gather(settings)
    assert numbers(settings) == list(range(1, 17 + new_meanwhile))
    assert new_meanwhile or len(site.bodies) == 4 - saves


def test_a_page_that_stops_giving_reviews_is_reported_and_a_profile_mends_it(site, tmp_path):
    site.list_reviews("a", [1])
    gather(settings := project(tmp_path, hotels(site, "a")))
    site.paths["/a/1"] = b"<q>Stay 3 was good.</q><a id=on href=2>on</a>"
    site.paths["/a/2"] = b"<q>Stay 2 was good.</q>"
    for _ in range(2):
        assert "used to give reviews" in gather(settings)[1].notes[0]
    assert numbers(settings) == [1]

    profile = 'match = "q"\nnext_page = "#on @href"\n[review]\neach = "q"\ntext = "q"'
    (tmp_path / "new.toml").write_text(profile)
    site.log.clear()
    offline = project(tmp_path, hotels(site, "a"), profiles="new.toml", crawl=False)
    assert gather(offline)[1].notes == []
    assert numbers(offline) == [1, 3] and not site.log
    gather(project(tmp_path, hotels(site, "a"), profiles="new.toml"))
    assert sorted(numbers(settings)) == [1, 2, 3]
    assert "used to give reviews" in gather(settings)[1].notes[0]
    assert sorted(numbers(settings)) == [1, 2, 3]


def test_saved_pages_show_each_review_once_and_no_name(tmp_path):
    def save(name, day, *written, **hotel):
        file = tmp_path / "saved" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        keys = ("author", "reviewBody", "datePublished")
        file.write_bytes(page_of([dict(zip(keys, one, strict=True)) for one in written], **hotel))
        os.utime(file, (datetime(2024, 3, day, 12).timestamp(),) * 2)

    full = "The room was large and bright, and the breakfast was the best of our trip."
    save("007/1.html", 10, ("Tester", f"{full[:50]}...", "2 days ago"), starRating=3)
    save("8.html", 10, ("Tester", "Good.", "2024-01-01"))
    settings = project(tmp_path, sources={"pages": {"path": "saved"}})
    gather(settings)
    short = [(name, "Good.", day) for name in ("Tester", "Other") for day in ("2/2/24", "3/3/24")]
    save("007/1.html", 20, ("Tester", full, "1 week ago"), *short, starRating=4)
    save("007/2.html", 20, *short[:2])
    gather(settings)
    found = reviews(settings)
    assert list(found["hotel_id"]) == ["007"] * 5 + ["8"]
    assert list(found.iloc[4][["text", "date"]]) == [full, pd.Timestamp("2024-03-08")]
    assert Lake(settings.lake).read(PAGE_FACTS)["stars"][0] == 4
    for file in (tmp_path / "data_lake").glob("*/*.parquet"):
        assert "Tester" not in pd.read_parquet(file).to_csv()

    (tmp_path / "saved/8.html").unlink()
    gather(settings)
    assert set(reviews(settings)["hotel_id"]) == {"007"}


def test_only_the_settings_start_a_crawl_and_what_it_found_stays(site, tmp_path):
    site.list_reviews("a", [1])
    assert gather(project(tmp_path, hotels(site, "a"), crawl=None))[0].status == "skipped"
    with review_site() as named:
        named.list_reviews("b", [2])
        listed = pd.concat([hotels(site, "a"), pd.DataFrame({"hotel_id": ["b"]})])
        template = f"{named.url}/{{hotel_id}}/1"
        gather(settings := project(tmp_path, listed, crawl=None, url_template=template))
    assert numbers(settings) == [2] and not site.log

    gather(project(tmp_path, hotels(site, "a")))
    site.log.clear()
    parsed = gather(project(tmp_path, hotels(site, "a"), crawl=None))[1]
    assert numbers(settings) == [1] and not site.log
    assert "reviews.crawl = true" in parsed.notes[0]


def test_a_crawl_out_of_time_shows_progress_and_resumes(site, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(crawler, "PROGRESS_SECONDS", 0.2)
    caplog.set_level(logging.DEBUG, "stayrank")
    site.list_reviews("a", [1])
    site.list_reviews("b", range(7, 1, -1))
    site.list_reviews("c", [8])
    page, over = site.paths["/b/2"], Event()
    site.paths["/b/2"] = [lambda _: over.wait(60), page]
    settings = project(tmp_path, hotels(site, *"abc"), max_crawl_minutes=0.05)
    crawled = gather(settings)[0]
    over.set()
    assert crawled.is_good and "2 hotels wait for the next run" in crawled.notes[0]
    assert "at hotel 2 of 3, 2 pages fetched" in caplog.text
    assert numbers(settings) == [1, 5, 6, 7]
    site.log.clear()
    gather(project(tmp_path, hotels(site, *"abc")))
    assert [path for path, *_ in site.log] == ["/robots.txt", "/b/1", "/b/2", "/c/1", "/a/1"]
    assert numbers(settings) == list(range(1, 9))


def test_hotels_that_a_429_kept_waiting_go_first_next_time(site, tmp_path):
    settings, refusal = project(tmp_path, hotels(site, *"abc")), (429, {"Retry-After": "100"}, b"")

    def one_a_night(handler):
        is_first = len(site.log) == 2
        handler.send(page_of([ord(handler.path[1])]) if is_first else refusal)

    site.paths = {f"/{name}/1": one_a_night for name in "abc"}
    for _ in range(3):
        site.log.clear()
        gather(settings)
    assert list(reviews(settings)["hotel_id"]) == [*"abc"]


def age(folder, days):
    for file in (folder / "data_lake/crawl_journals").iterdir():
        journal = json.loads(file.read_text())
        for version in journal["versions"]:
            version["seen_at"] = str(datetime.now(UTC) - timedelta(days))
        file.write_text(json.dumps(journal))


def test_pages_expire_with_their_names_and_the_reviews_stay(site, tmp_path):
    signed = {"reviewBody": "Stay 1 was good.", "datePublished": "2024-01-02", "author": "Tester"}
    site.paths = {"/a/1": page_of([signed], starRating=3), "/gone/1": page_of([signed])}
    (tmp_path / "saved").mkdir()
    (tmp_path / "saved/b.html").write_bytes(page_of([signed], "saved"))
    sources = {"pages": {"path": "saved"}}
    gather(project(tmp_path, hotels(site, "a", "gone"), sources))
    settings = project(tmp_path, hotels(site, "a"), sources)
    for days, is_named in ((29, True), (31, False)):
        age(tmp_path, days)
        gather(settings)
        assert ("Tester" in lake_text(tmp_path)) == is_named
        assert list(reviews(settings)["hotel_id"]) == ["a", "b"]

    (tmp_path / "new.toml").write_text('match = "q"\n[review]\neach = "q"\ntext = "q"')
    back = hotels(site, "a", "gone")
    gather(project(tmp_path, back, sources, profiles="new.toml", crawl=False))
    assert list(reviews(settings)["hotel_id"]) == ["a", "b", "gone"]
    assert Lake(settings.lake).read(PAGE_FACTS)["stars"][0] == 3

    site.bodies.clear()  # a new parser needs the pages again
    gather(project(tmp_path, back, sources, profiles="new.toml", keep_pages_days=0))
    assert len(site.bodies) == 2 and "Tester" not in lake_text(tmp_path)
    assert list(reviews(settings)["hotel_id"]) == ["a", "b", "gone"]


def test_a_page_does_not_expire_before_it_is_read(site, tmp_path):
    site.list_reviews("a", [1])
    settings = project(tmp_path, hotels(site, "a"), keep_pages_days=0)
    for stage in (list_hotels, crawl_pages, expire_pages):
        stage.fn(settings)
    gather(settings)
    assert numbers(settings) == [1]


def test_pages_of_a_shared_id_stay_with_their_city(site, tmp_path):
    site.paths = {"/a/1": page_of([1], starRating=2), "/b/1": page_of([1, 2], starRating=5)}
    listed = hotels(site, "a", "b").assign(hotel_id="7", city=["Nice", "Suva"])
    gather(settings := project(tmp_path, listed))
    assert reviews(settings)["city"].value_counts().to_dict() == {"Nice": 1, "Suva": 2}
    facts = Lake(settings.lake).read(PAGE_FACTS)
    assert facts.set_index("city")["stars"].to_dict() == {"Nice": 2, "Suva": 5}
