from pathlib import Path

import pandas as pd
import pytest
from review_site import gather, lake_text, page_of, project
from support import real

from stayrank.config import Settings, load_settings
from stayrank.config.reviews import ReviewTable
from stayrank.crawl.table import REVIEWS_SOURCE
from stayrank.errors import InputError
from stayrank.lake import Lake
from stayrank.lake.store import Store
from stayrank.markets.hotels import describe_hotels, feature_tables, list_hotels
from stayrank.schemas.reviews import REVIEW_FEATURES, REVIEWS, SUBJECTIVITY_MODELS
from stayrank.schemas.sources import BOOKINGS, HOTELS, RATES
from stayrank.simulate.reviews import provide, simulate_descriptions, simulate_reviews
from stayrank.simulate.world import Scenario, simulate
from stayrank.tasks.review_likeness import train_review_likeness
from stayrank.tasks.review_text import score_reviews, write_review_features
from stayrank.tasks.sources import SOURCE_STAGES

CASES = Path(__file__).with_name("cases")
WORLD = simulate(Scenario(cities=1, hotels=16))
PRESET = {"subjectivity": "review-likeness"}
TABLE = {"reviews": {"path": "reviews.csv"}}


def run(settings):
    gather(settings)
    return [
        stage.fn(settings)
        for stage in (train_review_likeness, score_reviews, write_review_features)
    ]


def features(settings):
    return Lake(settings.lake).read(REVIEW_FEATURES)


def with_reviews(folder, reviews, descriptions=None, **given):
    folder.mkdir(exist_ok=True)
    reviews.to_csv(folder / "reviews.csv", index=False)
    hotels = simulate_descriptions(WORLD) if descriptions is None else descriptions
    return project(folder, hotels, TABLE, **given)


def read(folder, text, **given):
    (folder / "reviews.csv").write_text(text, "utf-8")
    return REVIEWS_SOURCE.read(ReviewTable(path=str(folder / "reviews.csv"), **given))


def test_a_table_of_reviews(tmp_path):
    reading = read(
        tmp_path,
        "listing_id,date,reviewer_name,comments,score,trip_type\n"
        "007,3/2026,Tester,Good.,8,Traveled as a couple\n"
        "007,March 2026,Tester,Good.,8,Traveled as a couple\n"
        "007,2026-03-31,李,Good.,8,\n"
        "007,13/02/2026,Anonymous,,5,solo\n"
        "008,,,,,\n"
        "009,soon,Tester,Good.,8,\n"
        "009,2026-01-01,Tester,Good.,80,\n",
        best_rating=10,
    )
    rows = reading.rows
    assert list(rows["date"].astype(str)) == ["2026-03-31", "2026-03-31", "2026-02-13"]
    assert list(rows["rating"]) == [4, 4, 2.5]
    assert list(rows["disclosed"]) == [True, True, False]
    assert list(rows["purpose"].fillna("")) == ["romance", "", "tourist"]
    assert rows["review_id"].is_unique and "Tester" not in rows.to_csv()
    assert list(reading.rejects["row"]) == [7, 8]
    assert "best_rating" in reading.rejects["reason"].iloc[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hotel_id,date,text\n1,01/02/2024,Good.\n", r"date_order.*row 2"),
        ("hotel_id,date,text\n", "no rows"),
        ("hotel_id,when,text\n1,2024-01-01,Good.\n", 'set date = "its header"'),
        ("hotel_id,date,words\n1,2024-01-01,Good.\n", 'set text = "its header"'),
    ],
)
def test_an_unusable_table_says_what_to_set(tmp_path, text, message):
    (tmp_path / "reviews.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        gather(project(tmp_path, sources=TABLE))


def test_a_room_type_among_the_tags_leaves_the_purpose():
    path = str(CASES / "trip-tags-with-room.csv")
    rows = REVIEWS_SOURCE.read(ReviewTable(path=path, columns={"purpose": "Tags"})).rows
    assert rows["purpose"].value_counts().to_dict() == {"business": 8, "romance": 8, "tourist": 8}


def test_a_rating_of_zero_is_none_unless_the_scale_starts_there():
    path = str(CASES / "zero-means-unrated.csv")
    reading = REVIEWS_SOURCE.read(ReviewTable(path=path))
    assert len(reading.rows) == 24
    assert reading.rows.groupby("hotel_id")["rating"].mean()["Alder"] == 4
    assert "rating of 0" in reading.notes[0]
    rated = REVIEWS_SOURCE.read(ReviewTable(path=path, worst_rating=0))
    assert set(rated.rows["rating"].round(1)) == {1, 4.2} and not rated.notes


def test_what_was_liked_and_disliked_is_one_text(tmp_path):
    rows = read(
        tmp_path,
        "hotel_id,date,Negative_Review,Loved\n"
        "1,2024-01-01,Thin walls.,Good beds.\n"
        "1,2024-01-02,No Negative,Good beds.\n"
        "1,2024-01-03,Thin walls.,\n",
        columns={"liked": "Loved"},
    ).rows
    assert list(rows["text"]) == ["Good beds.\nThin walls.", "Good beds.", "Thin walls."]


def test_hotels_of_two_cities_that_share_an_id_each_keep_their_reviews(tmp_path):
    (tmp_path / "reviews.csv").write_text(
        "hotel_id,city,date,rating\n"
        "7,nice,2024-01-01,5\n7,Suva,2024-01-01,5\n7,Suva,2024-01-02,1\n7,,2024-01-03,1\n"
        "8,Nice,2024-01-01,4\n8,,2024-01-02,3\n8,Nizza,2024-01-03,2\n8,Suva,2024-01-04,1\n"
    )
    hotels = pd.DataFrame({"hotel_id": [*"7778"], "city": ["Nice", "Suva", "Oslo", "Nice"]})
    notes = run(settings := project(tmp_path, hotels, TABLE))[2].notes
    assert "8 in Suva" in notes[0] and "Give such reviews a `city`" in notes[1]
    lake = Lake(settings.lake)
    listed = list_hotels(BOOKINGS.empty(), lake.read(HOTELS), RATES.empty())
    found = describe_hotels(hotels.assign(week="2024-W06"), listed, [features(settings)])
    assert list(found["review_count"]) == [1, 2, 0, 3]
    assert list(found["review_rating"].dropna()) == [5, 3, 3]


def test_one_hotel_under_two_city_names_keeps_its_reviews(tmp_path):
    (tmp_path / "reviews.csv").write_text("hotel_id,date,rating\n7,2024-01-01,5\n8,2024-01-01,4\n")
    hotels = pd.DataFrame({"hotel_id": [*"788"], "city": ["Roma", "Nice", "Suva"], "name": "Inn"})
    settings, day = project(tmp_path, hotels, TABLE), pd.Timestamp("2024-01-01")
    booked = pd.DataFrame({"hotel_id": ["7"], "city": "Rome", "price": 90.0})
    Lake(settings.lake).write(BOOKINGS, booked.assign(check_in=day, booked_on=day))
    assert not run(settings)[2].notes
    assert features(settings)["city"].isna().all()


def test_a_night_reads_only_the_new_day_and_stores_no_name(tmp_path):
    reviews = simulate_reviews(WORLD, 60)
    (tmp_path / "days").mkdir()
    reviews[:-3].to_csv(tmp_path / "days/1.csv", index=False)
    gather(settings := project(tmp_path, sources={"reviews": {"path": "days"}}))
    reviews[-4:].to_csv(tmp_path / "days/2.csv", index=False)
    outcome = gather(settings)[2]
    assert outcome.notes == ["4 new or changed rows were read.", "1 rows repeat a review."]
    whole = REVIEWS_SOURCE.read(settings.sources.reviews).rows
    assert set(Lake(settings.lake).read(REVIEWS)["review_id"]) == set(whole["review_id"])
    assert "Simulated guest" not in lake_text(tmp_path)


def test_real_tables():
    hue = REVIEWS_SOURCE.read(ReviewTable(path=str(real("text/hue-reviews.csv"))))
    assert (len(hue.rows), len(hue.rejects)) == (3_960, 0)
    assert hue.rows["date"].dt.is_month_end.all()
    singapore = REVIEWS_SOURCE.read(ReviewTable(path=str(real("singapore/reviews.csv.gz"))))
    assert (len(singapore.rows), len(singapore.rejects)) == (35_698, 0)


def test_a_weeks_row_holds_the_reviews_before_its_monday(tmp_path):
    reviews = pd.DataFrame(
        [
            ("a", "2024-01-07", "Great hotel.", 5, "business", "Tester"),
            ("a", "2024-01-08", "Das Zimmer war nicht sauber.", 2, "family", None),
            ("a", "2024-01-09", "Good.", None, "family", None),
            ("z", "2024-01-09", "Good.", None, None, None),
        ],
        columns=["hotel_id", "date", "text", "rating", "purpose", "reviewer"],
    )
    reviews.to_csv(tmp_path / "reviews.csv", index=False)
    repeated = {"reviewBody": "Great hotel.", "datePublished": "2024-01-07"}
    (tmp_path / "a.html").write_bytes(page_of([repeated], amenityFeature=["Pool", "Spa"]))
    hotels = pd.DataFrame({"hotel_id": ["a", "b"], "amenities": [None, 7]})
    settings = project(tmp_path, hotels, TABLE | {"pages": {"path": "."}})
    trained, _, summed = run(settings)
    assert trained.status == "skipped" and "such as z" in summed.notes[0]
    shown = ["review_count", "review_rating", "disclosure", "characters", "amenities"]
    rows = features(settings).set_index(["hotel_id", "week"])
    assert list(rows.loc[("a", "2024-W02"), shown]) == pytest.approx([1, 5, 1, 12, 2])
    assert list(rows.loc[("a", "2024-W03"), shown]) == pytest.approx([3, 3.5, 1 / 3, 8.5, 2], 0.01)
    assert list(rows.loc["a", "travel_category"][1:]) == ["business", "family"]
    assert rows.loc["b", ["log_review_count", "amenities"]].to_numpy().tolist() == [[0, 7]]

    run(project(tmp_path, hotels))
    assert not Lake(settings.lake).digest(REVIEWS, *feature_tables())


@pytest.mark.parametrize("given", [{}, PRESET])
def test_later_reviews_change_no_earlier_week(tmp_path, given):
    reviews = simulate_reviews(WORLD, 400)
    run(whole := with_reviews(tmp_path / "whole", reviews, **given))
    assert list(Lake(whole.lake).read(SUBJECTIVITY_MODELS)["reviews"]) == (
        [30, 200] if given else []
    )
    for known in (20, 120, 300):
        as_of = reviews["date"][known]
        earlier = reviews[reviews["date"] < as_of].sample(frac=1, random_state=0)
        run(part := with_reviews(tmp_path / str(known), earlier, **given))
        week = f"{as_of:%G-W%V}"
        got, expected = (
            rows[rows["week"] <= week].reset_index(drop=True)
            for rows in map(features, (part, whole))
        )
        pd.testing.assert_frame_equal(got, expected, check_exact=True)
        assert got["subjectivity"].notna().any() == (known > 30 or not given)
        assert got["aspect_rooms"].notna().any()


def test_reviews_of_one_day_are_enough(tmp_path):
    reviews = simulate_reviews(WORLD, 40).assign(date="3/2024")
    run(settings := with_reviews(tmp_path, reviews, **PRESET))
    assert set(features(settings).dropna(subset="subjectivity")["week"]) == {"2024-W14"}


@pytest.mark.parametrize("given", [{}, PRESET])
def test_a_night_scores_only_new_reviews(tmp_path, given):
    reviews = simulate_reviews(WORLD, 150)
    settings = with_reviews(tmp_path / "nightly", reviews[:-10], **given)
    assert run(settings)[1].rows_out == 140
    assert {outcome.status for outcome in run(settings)[1:]} == {"unchanged"}
    edited = simulate_descriptions(WORLD)
    edited.loc[0, "description"] = "The hotel has a new garden."
    trained, scored, _ = run(with_reviews(tmp_path / "nightly", reviews, edited, **given))
    assert (trained.status, scored.rows_out) == ("unchanged" if given else "skipped", 10)
    run(at_once := with_reviews(tmp_path / "at once", reviews, **given))
    pd.testing.assert_frame_equal(features(settings), features(at_once))


def test_a_run_killed_between_quarters_is_made_good(tmp_path, monkeypatch):
    reviews, write = simulate_reviews(WORLD, 20), Store.put
    gather(settings := with_reviews(tmp_path, reviews))
    before = Lake(settings.lake).digest(REVIEWS)

    def write_and_die(store, name, *given, **named):
        write(store, name, *given, **named)
        if name.startswith("reviews/"):
            raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Store, "put", write_and_die)
        gather(with_reviews(tmp_path, reviews.assign(text="Changed.")))
    gather(with_reviews(tmp_path, reviews))
    assert Lake(settings.lake).digest(REVIEWS) == before


def test_the_demos_site_shows_the_true_ratings_when_crawled_and_when_saved(tmp_path):
    core, config = WORLD.write(tmp_path), tmp_path / "stayrank.toml"
    with provide(WORLD, tmp_path) as texts:
        tables = []
        for text in texts:
            config.write_text(core + text)
            SOURCE_STAGES["hotels"].fn(settings := load_settings(config))
            run(settings)
            tables.append(features(settings))
    pd.testing.assert_frame_equal(*tables)
    last = tables[0].groupby("hotel_id").last().join(WORLD.hotels.set_index("hotel_id")["rating"])
    assert last["review_count"].sum() == 640
    assert last["review_rating"].corr(last["rating"]) > 0.8


@pytest.mark.parametrize(
    "template", ["example.org/{hotel_id}", "https://{hotel_id}/", "https://a/"]
)
def test_a_url_template_names_one_host_and_the_hotel(template):
    with pytest.raises(ValueError, match="url_template"):
        Settings.model_validate({"reviews": {"url_template": template}})
