"""Fetching hotels' pages into the lake, and parsing them from there."""

from pathlib import Path
from urllib.parse import quote

import pandas as pd

from stayrank.config import Settings
from stayrank.crawl.archive import PAGE_SUFFIXES, Archive
from stayrank.crawl.crawler import crawl
from stayrank.crawl.profiles import load_profiles
from stayrank.crawl.sightings import emptied_pages, read_pages
from stayrank.lake import Lake, code_digest, digest_files, fingerprint
from stayrank.outcome import Outcome
from stayrank.schemas.facts import PageFacts
from stayrank.schemas.reviews import PAGE_REVIEWS, PAGES
from stayrank.schemas.sources import BOOKINGS, HOTELS, RATES
from stayrank.sources import find_files
from stayrank.sources.cells import blank_missing
from stayrank.tasks.stage import stage
from stayrank.tasks.stage_data import Files, Folder, Measured

HOTEL_TABLES = (HOTELS, BOOKINGS, RATES)
USUAL_UNREVIEWED_SHARE = 0.05


def known_hotels(lake: Lake) -> pd.Series:
    """List the hotel ids of every source."""
    ids = (lake.read(t, columns=["hotel_id"])["hotel_id"].drop_duplicates() for t in HOTEL_TABLES)
    return pd.concat(ids).drop_duplicates()


def _urls(lake: Lake, settings: Settings) -> list[tuple[str, str]]:
    """Each hotel's id and URL."""
    listed = lake.read(HOTELS, columns=["hotel_id", "url"])
    listed = listed.assign(url=blank_missing(listed["url"])).dropna()
    urls = set(listed.itertuples(index=False, name=None))
    if template := settings.reviews.url_template:
        others = set(known_hotels(lake)) - set(listed["hotel_id"])
        urls |= {(h, template.replace("{hotel_id}", quote(h, safe=""))) for h in others}
    return sorted(urls)


def _profile_files(settings: Settings) -> list[Path]:
    location = settings.reviews.profiles
    return find_files(location, "reviews.profiles", [".toml"]) if location else []


def _parser(settings: Settings) -> str:
    return fingerprint(
        code_digest("stayrank.crawl.parsing"), digest_files(_profile_files(settings))
    )


@stage(
    "crawl pages",
    reads=HOTEL_TABLES,
    keeps=[Folder("crawl_journals")],
    writes=[Folder("raw_pages", is_kept=True)],
    settings=["reviews"],
    needs_any=[lambda lake, settings: settings.reviews.crawl and _urls(lake, settings)],
    every_run=True,
    lock="crawl",
)
def crawl_pages(lake: Lake, settings: Settings) -> Outcome:
    """Fetch each hotel's pages of reviews, as far as they are new."""
    urls, profiles = _urls(lake, settings), load_profiles(_profile_files(settings))
    reports = crawl(urls, Archive(lake.store), settings.reviews, profiles, _parser(settings))
    problems = [(report.hotel_id, str(error)) for report in reports for error in report.problems]
    requested, stored = sum(r.requested for r in reports), sum(r.stored for r in reports)
    notes = []
    if problems:
        notes.append(
            f"Check the URLs of {len(dict(problems)):,} of {len(urls):,} hotels, whose pages "
            f"could not all be fetched; their earlier reviews are kept. Hotel {problems[0][0]}: "
            f"{problems[0][1]}"
        )
    if waiting := sum(report.is_cut_short for report in reports):
        notes.append(f"{waiting:,} hotels wait for the next run (reviews.max_crawl_minutes).")
    has_failed = bool(problems) and not any(report.answered for report in reports)
    return Outcome(
        "",
        "failed" if has_failed else "done",
        requested,
        stored,
        len(problems),
        notes,
        {"Problems": pd.DataFrame(problems, columns=["hotel_id", "problem"])} if problems else {},
        summary="Check the hotels' URLs: no page could be fetched." * has_failed,
    )


def _page_notes(pages: pd.DataFrame, emptied: pd.DataFrame) -> list[str]:
    notes = []
    if len(emptied):
        notes.append(
            f"{len(emptied):,} pages used to give reviews and now give none, such as "
            f"{emptied['address'][0]} of hotel {emptied['hotel_id'][0]}. Their reviews are kept. "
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
    journals = (Archive(lake.store).journal(*page) for page in _urls(lake, settings))
    return {j.source_id: [version.page_id for version in j.versions] for j in journals}


@stage(
    "parse pages",
    reads=[
        Measured("raw_pages", _page_ids),
        Files("sources.pages.path", PAGE_SUFFIXES),
        Measured("reviews.profiles", lambda _, settings: _parser(settings)),
    ],
    writes=[PAGES, PAGE_REVIEWS],
    settings=["reviews"],
    needs_any=["sources.pages", _urls],
    repeats_notes=True,
)
def parse_pages(lake: Lake, settings: Settings) -> Outcome:
    """Read the hotel and the reviews on each page that is new to this parser."""
    archive, parser = Archive(lake.store), _parser(settings)
    # Hotels' URLs count only through their pages' ids, or each new booking would stir this stage.
    journals = [archive.journal(*page) for page in _urls(Lake(settings.lake), settings)]
    if saved := settings.sources.pages:
        journals += archive.add_saved_pages(saved.path, settings.reviews.max_page_bytes)
    last = lake.footer(PAGE_REVIEWS) and lake.footer(PAGES)
    pages, sightings, parsed = read_pages(
        archive,
        journals,
        load_profiles(_profile_files(settings)),
        lake.read(PAGES),
        lake.read(PAGE_REVIEWS),
        again=not (last and last.read(PageFacts).parser == parser),
    )
    lake.write(PAGE_REVIEWS, sightings)
    lake.write(PAGES, pages, facts=PageFacts(parser=parser))
    notes = _page_notes(pages, emptied := emptied_pages(pages))
    tables = {"Pages that no longer give reviews": emptied} if len(emptied) else {}
    return Outcome("", "done", parsed, len(sightings), notes=notes, tables=tables)
