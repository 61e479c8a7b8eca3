"""Fetching hotels' pages into the lake, and parsing them from there."""

from pathlib import Path
from urllib.parse import quote

import pandas as pd

from stayrank.config import Settings
from stayrank.crawl.archive import Archive
from stayrank.lake import Lake, digest_files, fingerprint
from stayrank.outcome import Outcome
from stayrank.schemas.reviews import PAGE_REVIEWS, PAGES
from stayrank.schemas.sources import BOOKINGS, HOTELS, RATES
from stayrank.sources import find_files
from stayrank.sources.cells import blank_missing
from stayrank.tasks.stage import stage

HOTEL_TABLES = (HOTELS, BOOKINGS, RATES)
USUAL_UNREVIEWED_SHARE = 0.05


def known_hotels(lake: Lake) -> pd.Series:
    ids = (lake.read(t, columns=["hotel_id"])["hotel_id"].drop_duplicates() for t in HOTEL_TABLES)
    return pd.concat(ids).drop_duplicates()


def _urls(settings: Settings, lake: Lake) -> list[tuple[str, str]]:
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


@stage("crawl pages")
def crawl_pages(settings: Settings) -> Outcome:
    title, lake = "crawl pages", Lake(settings.lake)
    if not settings.reviews.crawl or not (urls := _urls(settings, lake)):
        return Outcome(title, "skipped")
    from stayrank.crawl.crawler import crawl
    from stayrank.crawl.profiles import load_profiles

    files = _profile_files(settings)
    profiles, parser = load_profiles(files), fingerprint(digest_files(files))
    with lake.store.lock("crawl"):
        tallies = crawl(urls, Archive(lake.store), settings.reviews, profiles, parser)
    problems = [(tally.hotel_id, problem) for tally in tallies for problem in tally.problems]
    requested, stored = sum(t.requested for t in tallies), sum(t.stored for t in tallies)
    notes = []
    if problems:
        notes.append(
            f"Check the URLs of {len(dict(problems)):,} of {len(urls):,} hotels, whose pages "
            f"could not all be fetched; their earlier reviews are kept. Hotel {problems[0][0]}: "
            f"{problems[0][1]}"
        )
    if waiting := sum(tally.is_cut_short for tally in tallies):
        notes.append(f"{waiting:,} hotels wait for the next run (reviews.max_crawl_minutes).")
    has_failed = bool(problems) and not any(tally.answered for tally in tallies)
    return Outcome(
        title,
        "failed" if has_failed else "done" if stored or notes else "unchanged",
        requested,
        stored,
        len(problems),
        notes,
        {"Problems": pd.DataFrame(problems, columns=["hotel_id", "problem"])} if problems else {},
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


@stage("parse pages")
def parse_pages(settings: Settings) -> Outcome:
    title, lake = "parse pages", Lake(settings.lake)
    archive, urls, saved = Archive(lake.store), _urls(settings, lake), settings.sources.pages
    if not urls and not saved:
        lake.delete(PAGES)
        lake.delete(PAGE_REVIEWS)
        return Outcome(title, "skipped")
    files = _profile_files(settings)
    parser = fingerprint(digest_files(files))
    with lake.store.lock("pages"):
        journals = [archive.journal(hotel_id, url) for hotel_id, url in urls]
        if saved:
            journals += archive.add_saved_pages(saved.path, settings.reviews.max_page_bytes)
        made = fingerprint(parser, {j.source_id: [v.page_id for v in j.versions] for j in journals})
        last, found = lake.footer(PAGES), lake.footer(PAGE_REVIEWS)
        if last and found and last.fingerprint == found.fingerprint == made:
            return Outcome(title, "unchanged", notes=last.facts["notes"])
        from stayrank.crawl.profiles import load_profiles
        from stayrank.crawl.sightings import emptied_pages, read_pages

        in_step = last and found and last.fingerprint == found.fingerprint
        pages, sightings, parsed = read_pages(
            archive,
            journals,
            load_profiles(files),
            lake.read(PAGES),
            lake.read(PAGE_REVIEWS),
            again=not (in_step and last and last.facts["parser"] == parser),
        )
        emptied = emptied_pages(pages)
        notes = _page_notes(pages, emptied)
        lake.write(PAGE_REVIEWS, sightings, fingerprint=made)
        lake.write(PAGES, pages, fingerprint=made, facts={"parser": parser, "notes": notes})
    tables = {"Pages that no longer give reviews": emptied} if len(emptied) else {}
    return Outcome(title, "done", parsed, len(sightings), notes=notes, tables=tables)
