"""Simulated reviews and descriptions, and a site that shows them for the demo to crawl."""

import html
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stayrank.simulate.phrases import COMPLAINT, FACT, PRAISE, expand
from stayrank.simulate.serving import serve_folder
from stayrank.simulate.world import World

REVIEWS_A_HOTEL = 40
REVIEWS_A_PAGE = 30
_TITLE = "<title>A simulated hotel of stayrank's demo</title>"
HISTORY_DAYS = 365  # of reviews before the first booking


def _write(pools: np.ndarray, lengths: np.ndarray, rng: np.random.Generator) -> pd.Series:
    """Texts of so many sentences, each from its pool: 0 praises, 1 complains and 2 informs."""
    sentences = [expand(templates) for templates in (PRAISE, COMPLAINT, FACT)]
    sizes = np.array([len(pool) for pool in sentences])
    chosen = (sizes.cumsum() - sizes)[pools] + rng.integers(sizes[pools])
    every = pa.array([sentence for pool in sentences for sentence in pool], pa.large_string())
    texts = pa.LargeListArray.from_arrays(np.append(0, lengths.cumsum()), every.take(chosen))
    return pd.Series(pc.binary_join(texts, pa.scalar(" ", pa.large_string())), dtype="str")


def simulate_descriptions(world: World, seed: int = 0) -> pd.DataFrame:
    """`hotel_id` and `description` of each hotel."""
    rng = np.random.default_rng([world.scenario.seed, seed, 1])
    lengths = rng.integers(3, 7, len(world.hotels))
    texts = _write(np.full(lengths.sum(), 2), lengths, rng)
    return world.hotels[["hotel_id"]].reset_index(drop=True).assign(description=texts)


def simulate_reviews(world: World, count: int, seed: int = 0) -> pd.DataFrame:
    """A table for `[sources.reviews]`, in order of date and ending before the as-of date.

    A hotel's ratings average its true `rating`, and its reviewers mostly name its `category`.
    """
    scenario, hotels = world.scenario, world.hotels
    rng = np.random.default_rng([scenario.seed, seed, 2])
    end = pd.Timestamp(scenario.as_of)
    opened = hotels["opened_on"].fillna(
        pd.Timestamp(scenario.start) - pd.Timedelta(days=HISTORY_DAYS)
    )
    days_open = (end - opened).dt.days.to_numpy()
    pull = days_open * rng.lognormal(0, 0.4, len(hotels))
    hotel = rng.choice(len(hotels), count, p=pull / pull.sum())
    age = 1 + rng.integers(days_open[hotel])
    order = np.argsort(-age, kind="stable")
    hotel, age = hotel[order], age[order]

    def of_hotel(values: pd.Series, places: np.ndarray = hotel) -> pd.Series:
        return values.iloc[places].reset_index(drop=True)

    rating = 1 + rng.binomial(4, (hotels["rating"].to_numpy()[hotel] - 1) / 4)
    lengths = 1 + rng.poisson(rng.uniform(3, 6, len(hotels))[hotel])
    is_fact = rng.random(lengths.sum()) < rng.uniform(0.05, 0.3, len(hotels))[hotel].repeat(lengths)
    is_complaint = rng.random(lengths.sum()) > (rating.repeat(lengths) - 0.5) / 5
    like = np.where(rng.random(count) < 0.6, hotel, rng.integers(len(hotels), size=count))
    guests = "Simulated guest " + pd.Series(np.arange(count)).astype("str")
    is_named = rng.random(count) < rng.uniform(0.5, 0.95, len(hotels))[hotel]
    return pd.DataFrame(
        {
            "hotel_id": of_hotel(hotels["hotel_id"]),
            "date": end - pd.to_timedelta(age, unit="D"),
            "text": _write(np.where(is_fact, 2, is_complaint), lengths, rng),
            "rating": rating,
            "purpose": of_hotel(hotels["category"], like),
            "reviewer": guests.where(is_named, "Anonymous"),
        }
    )


def _page(hotel: dict, reviews: list[dict], next_page: str | None) -> str:
    markup = {
        "@context": "https://schema.org",
        "@type": "Hotel",
        "name": hotel["name"],
        "description": hotel["description"],
        "starRating": {"@type": "Rating", "ratingValue": hotel["stars"]},
        "geo": {"@type": "GeoCoordinates", **{n: hotel[n] for n in ("latitude", "longitude")}},
        "review": [
            {
                "@type": "Review",
                "author": {"@type": "Person", "name": review["reviewer"]},
                "datePublished": f"{review['date']:%Y-%m-%d}",
                "reviewBody": review["text"],
                "reviewRating": {"@type": "Rating", "ratingValue": review["rating"]},
                "keywords": review["purpose"],
            }
            for review in reviews
        ],
    }
    data = json.dumps(markup).replace("<", "\\u003c")
    link = f'<a rel="next" href="{next_page}">Older reviews</a>' if next_page else ""
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8">{_TITLE}'
        f'<script type="application/ld+json">{data}</script>'
        f"<h1>{html.escape(hotel['name'])} (simulated)</h1>{link}</html>"
    )


def write_site(world: World, reviews: pd.DataFrame, site: Path) -> None:
    """Write `<hotel_id>/1.html` and onward for each hotel, with the newest reviews first."""
    newest_first: dict[str, list[dict]] = {hotel_id: [] for hotel_id in world.hotels["hotel_id"]}
    for review in reviews[::-1].to_dict("records"):
        newest_first[review["hotel_id"]].append(review)
    for hotel in world.hotels.merge(simulate_descriptions(world)).to_dict("records"):
        own, folder = newest_first[hotel["hotel_id"]], site / hotel["hotel_id"]
        folder.mkdir(parents=True, exist_ok=True)
        for number, start in enumerate(range(0, max(len(own), 1), REVIEWS_A_PAGE), start=1):
            stop = start + REVIEWS_A_PAGE
            page = _page(hotel, own[start:stop], f"{number + 1}.html" if own[stop:] else None)
            (folder / f"{number}.html").write_text(page, "utf-8")
    (site / "robots.txt").write_text("User-agent: *\nAllow: /\n", "utf-8")


@contextmanager
def provide(world: World, folder: Path) -> Iterator[tuple[str, str]]:
    site = folder / "pages"
    for stale in site.glob("*/*.html"):  # an earlier demo may have had more pages
        if _TITLE.encode() in stale.read_bytes():
            stale.unlink()
    write_site(world, simulate_reviews(world, REVIEWS_A_HOTEL * len(world.hotels)), site)
    with serve_folder(site) as address:
        yield (
            "[reviews]\ncrawl = true\ndelay_seconds = 0\n"
            f'url_template = "{address}/{{hotel_id}}/1.html"\n',
            '[sources.pages]\npath = "pages"\n',
        )
