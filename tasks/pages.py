"""Fetching hotels' pages into the lake, and parsing them from there."""

import logging
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from stayrank.config import Settings
from stayrank.crawl.archive import PAGE_SUFFIXES, Archive, source_id_of
from stayrank.crawl.crawler import crawl
from stayrank.crawl.profiles import load_profiles
from stayrank.crawl.sightings import emptied_pages, read_pages
from stayrank.lake import Lake, code_digest, digest_files, fingerprint
from stayrank.outcome import Outcome
from stayrank.progress import PROGRESS
from stayrank.schemas.facts import PageFacts
from stayrank.schemas.location import HOTEL_MENTIONS
from stayrank.schemas.reviews import PAGE_REVIEWS, PAGES
from stayrank.sources import find_files
from stayrank.sources.cells import blank_missing
from stayrank.tasks.hotels import known_hotels
from stayrank.tasks.stage import stage
from stayrank.tasks.stage_data import Files, Folder, Measured
from stayrank.web import host_of

USUAL_UNREVIEWED_SHARE = 0.05
_RAW_PAGES = Folder("raw_pages", is_kept=True)

log = logging.getLogger("stayrank")


def _urls(lake: Lake, settings: Settings) -> dict[tuple[str, str], str | None]:
    """Each hotel's id and URL, with its city if the URL is that of one among several cities'."""
    hotels, template = known_hotels(lake), settings.reviews.url_template
    hotels["url"] = blank_missing(hotels["url"])
    is_own = hotels.duplicated("hotel_id", keep=False)
    is_own &= ~hotels.duplicated(["hotel_id", "url"], keep=False)
    listed = hotels.assign(city=hotels["city"].astype(object).where(is_own, None)).dropna(
        subset="url"
    )
    urls = {(hotel.hotel_id, hotel.url): hotel.city for hotel in listed.itertuples()}
    if template:
        others = {*hotels["hotel_id"]} - {*listed["hotel_id"]}
        urls |= {(h, template.replace("{hotel_id}", quote(h, safe=""))): None for h in others}
    return dict(sorted(urls.items()))


def _urls_to_fetch(lake: Lake, settings: Settings) -> list[tuple[str, str]]:
    """Only those that the settings ask for: a column of URLs alone starts no crawl."""
    is_asked, template = settings.reviews.crawl, settings.reviews.url_template
    if is_asked is None and template:
        return [page for page in _urls(lake, settings) if host_of(page[1]) == host_of(template)]
    return list(_urls(lake, settings)) if is_asked else []


def _profile_files(settings: Settings) -> list[Path]:
    location = settings.reviews.profiles
    return find_files(location, "reviews.profiles", [".toml"]) if location else []


def _parser(settings: Settings) -> str:
    return fingerprint(
        code_digest("stayrank.crawl.parsing"), digest_files(_profile_files(settings))
    )


@stage(
    "crawl pages",
    reads=[HOTEL_MENTIONS],
    keeps=[Folder("crawl_journals")],
    writes=[_RAW_PAGES],
    settings=["reviews"],
    needs_any=[_urls_to_fetch],
    every_run=True,
    lock="crawl",
)
def crawl_pages(lake: Lake, settings: Settings) -> Outcome:
    """Fetch each hotel's pages of reviews, as far as they are new and time allows."""
    urls, profiles = _urls_to_fetch(lake, settings), load_profiles(_profile_files(settings))
    reports = crawl(
        urls,
        Archive(lake.store),
        settings.reviews,
        profiles,
        _parser(settings),
        lambda progress: log.log(PROGRESS, f"{'working':<9} crawl pages: {progress}"),
    )
    problems = pd.DataFrame(
        [(r.hotel_id, error.problem, error.where) for r in reports for error in r.problems],
        columns=["hotel_id", "problem", "address"],
    )
    notes = [
        f"The pages of {hotels.nunique():,} of {len(urls):,} hotels, such as {hotels.min()}, could "
        f"not all be fetched; their earlier reviews are kept. {problem}"
        for problem, hotels in problems.groupby("problem")["hotel_id"]
    ][:10]
    if waiting := sum(report.is_out_of_time for report in reports):
        notes.append(f"{waiting:,} hotels wait for the next run (reviews.max_crawl_minutes).")
    answered = sum(report.answered for report in reports)
    outcome = Outcome(
        rows_in=answered,
        rows_out=sum(report.stored for report in reports),
        rejected=len(problems),
        notes=notes,
        tables={"Problems": problems},
    )
    if answered or problems.empty:
        return outcome
    summary = "Check the hotels' URLs and sites, or set reviews.crawl = false: no page was fetched."
    return replace(outcome, status="failed", summary=summary, notes=[summary, *notes])


def _page_notes(pages: pd.DataFrame, emptied: pd.DataFrame) -> list[str]:
    notes = []
    if len(emptied):
        notes.append(
            f"{len(emptied):,} pages used to give reviews and now give none, such as "
            f"one of hotel {emptied['hotel_id'][0]}. Their reviews are kept. "
            "If the layout has changed, add a site profile (reviews.profiles)."
        )
    most = pages.groupby("hotel_id")["most_reviews"].max()
    if len(silent := most.index[most == 0]) > USUAL_UNREVIEWED_SHARE * len(most):
        notes.append(
            f"No review was found on the pages of {len(silent):,} hotels, such as {silent[0]}. "
            "If they have some, add a site profile (reviews.profiles)."
        )
    return notes


def _page_ids(lake: Lake, settings: Settings) -> object:
    return {j.source_id: [v.page_id for v in j.versions] for j in Archive(lake.store).crawled()}


@stage(
    "parse pages",
    reads=[
        HOTEL_MENTIONS,
        Measured("raw_pages", _page_ids),
        Files("sources.pages.path", PAGE_SUFFIXES),
        Measured("reviews.profiles", lambda _, settings: _parser(settings)),
    ],
    writes=[PAGES, PAGE_REVIEWS],
    settings=["reviews"],
    needs_any=["sources.pages", lambda lake, _: any(Archive(lake.store).crawled())],
    repeats_notes=True,
)
def parse_pages(lake: Lake, settings: Settings) -> Outcome:
    """Read the hotel and the reviews on each page that is new to this parser."""
    archive, parser = Archive(lake.store), _parser(settings)
    # A URL that no hotel has now is still read, so that nothing is lost if it comes back.
    journals = list(archive.crawled())
    urls = _urls(lake, settings) if journals else {}
    cities = {source_id_of(*page): city for page, city in urls.items()}
    if not urls:  # dropping the column of URLs disowns no review
        earlier = lake.read(PAGES, columns=["source_id", "city"]).set_index("source_id")["city"]
        cities = {j.source_id: None for j in journals} | earlier.dropna().to_dict()
    if saved := settings.sources.pages:
        files = archive.add_saved_pages(saved.path, settings.reviews.max_page_bytes)
        journals, cities = journals + files, cities | {file.source_id: None for file in files}
    last = lake.footer(PAGE_REVIEWS) and lake.footer(PAGES)
    pages, sightings, parsed = read_pages(
        archive,
        journals,
        load_profiles(_profile_files(settings)),
        lake.read(PAGES),
        lake.read(PAGE_REVIEWS),
        again=not (last and last.read(PageFacts).parser == parser),
    )
    sources = pages["source_id"]
    pages = pages.assign(city=sources.map(cities).astype("str"), is_current=sources.isin(cities))
    lake.write(PAGE_REVIEWS, sightings)
    lake.write(PAGES, pages, facts=PageFacts(parser=parser))
    pages = pages[pages["is_current"]]
    notes = _page_notes(pages, emptied := emptied_pages(pages))
    if urls and settings.reviews.crawl is None and not settings.reviews.url_template:
        notes.append("The hotels' URLs are not fetched. For new reviews, set reviews.crawl = true.")
    tables = {"Pages that no longer give reviews": emptied}
    return Outcome("", "done", parsed, len(sightings), notes=notes, tables=tables)


@stage(
    "expire pages",
    reads=[PAGES],
    keeps=[_RAW_PAGES],
    settings=["reviews.keep_pages_days"],
    needs_any=[lambda lake, _: lake.store.names(_RAW_PAGES.name)],
    every_run=True,
    lock="crawl",
)
def expire_pages(lake: Lake, settings: Settings) -> Outcome:
    """Delete the stored pages that are past their time, since they name reviewers."""
    read = set(lake.read(PAGES, columns=["page_id"])["page_id"])
    return Outcome(rows_out=Archive(lake.store).expire(settings.reviews.keep_pages_days, read))
