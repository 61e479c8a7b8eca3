"""From stored pages to tables: each page's facts, and each review once."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import pandas as pd

from stayrank.crawl.archive import Archive, Journal
from stayrank.crawl.page import FIRST_DAY, MARKUP_LAYOUT, Page, letters_of
from stayrank.crawl.parsing import parse_stored
from stayrank.crawl.profiles import Profile
from stayrank.markets import HOTEL
from stayrank.schemas import Table
from stayrank.schemas.reviews import PAGE_FACTS, PAGE_REVIEWS, PAGES

_PAGE = ["source_id", "page_id"]


def _frame(table: Table, rows: list[dict[str, object]]) -> pd.DataFrame:
    return table.cast(pd.DataFrame(rows, columns=table.names))


def read_pages(
    archive: Archive,
    journals: Sequence[Journal],
    profiles: Sequence[Profile],
    pages: pd.DataFrame,
    sightings: pd.DataFrame,
    again: bool,
) -> tuple[pd.DataFrame, pd.DataFrame, int]:
    """Bring `pages` and `page_reviews` up to date with the journals, and count the pages parsed.

    With `again`, pages already in the tables are parsed too, unless they have expired. One that a
    site profile read, and that then gives no review, keeps those that it gave before.
    """
    earlier = {(r["source_id"], r["version"], r["page_id"]): r for r in pages.to_dict("records")}
    rows: list[dict[str, object]] = []
    found: list[dict[str, object]] = []
    parsed, replaced = 0, []
    for journal in journals:
        source = {"source_id": journal.source_id, "hotel_id": journal.hotel_id}
        for number, version in enumerate(journal.versions):
            before = earlier.get((journal.source_id, number, version.page_id), {})
            page = parse_stored(archive, version, profiles) if again or not before else None
            if before and not page:
                rows.append(before)
                continue
            page, parsed = page or Page("expired"), parsed + 1
            if page.reviews or before.get("layout") == page.layout == MARKUP_LAYOUT:
                replaced += [(journal.source_id, version.page_id)] if before else []
            elif before:
                page = replace(page, layout=before["layout"])
            counts = {
                "version": number,
                "reviews": len(page.reviews),
                "most_reviews": max(len(page.reviews), before.get("most_reviews", 0)),
                "amenities": len(page.amenities) or None,
            }
            rows.append(vars(page) | vars(version) | source | counts)
            for review in page.reviews:
                span: dict[str, date] = {
                    "earliest": review.earliest or FIRST_DAY,
                    "date": review.date or max(version.seen_at.date(), FIRST_DAY),
                }
                found.append(vars(review) | source | span | {"page_id": version.page_id})
    pages, fresh = _frame(PAGES, rows), _frame(PAGE_REVIEWS, found)
    kept = sightings[sightings["source_id"].isin(pages["source_id"])]
    kept = kept[~kept.set_index(_PAGE).index.isin(replaced)]
    sightings = pd.concat([kept, fresh.assign(text=fresh["text"].replace("", None))])
    wording = ["source_id", "likeness", "earliest", "date", "text"]
    return pages, sightings.drop_duplicates(wording, ignore_index=True), parsed


def emptied_pages(pages: pd.DataFrame) -> pd.DataFrame:
    """The addresses that once gave reviews and now give none."""
    addresses = pages.sort_values("version").groupby(["source_id", "address_id"])
    latest = addresses.agg(
        hotel_id=("hotel_id", "last"),
        address=("address", "last"),
        now=("reviews", "last"),
        before=("most_reviews", "max"),
    )
    return latest[(latest["now"] == 0) & (latest["before"] > 0)].reset_index(drop=True)


def hotel_facts(pages: pd.DataFrame) -> pd.DataFrame:
    """The last value that each hotel's pages gave for each fact."""
    ordered = pages.sort_values(["seen_at", "address", "version"])[PAGE_FACTS.names]
    return ordered.groupby(HOTEL, as_index=False, dropna=False).last()


def merge_sightings(sightings: pd.DataFrame, pages: pd.DataFrame) -> pd.DataFrame:
    """Give each review of these pages once, with its fullest text and its earliest sure date.

    Sightings are of one review when they are alike, their spans of days overlap, and one's text
    starts with the other's.
    """
    sources = pages.drop_duplicates("source_id")[["source_id", "city"]]
    sightings = sightings.merge(sources, on="source_id", validate="m:1")
    alike = sightings.groupby([*HOTEL, "likeness"], dropna=False).ngroup()
    is_repeated = alike.duplicated(keep=False)
    repeated = sightings.assign(alike=alike)[is_repeated]
    merged: list[dict] = []
    for row in repeated.sort_values(["alike", "date", "text"]).to_dict("records"):
        row["letters"] = letters_of(row["text"]) if isinstance(row["text"], str) else ""
        if not _absorb(row, merged):
            merged.append(row)
    parts = [sightings[~is_repeated], _frame(PAGE_REVIEWS, merged).merge(sources, on="source_id")]
    return pd.concat(parts, ignore_index=True)


def _absorb(row: dict, merged: list[dict]) -> bool:
    for other in reversed(merged):
        if other["alike"] != row["alike"] or other["date"] < row["earliest"]:
            return False
        shorter, longer = sorted((other, row), key=lambda one: len(one["letters"]))
        if longer["letters"].startswith(shorter["letters"]):
            other.update(
                text=longer["text"],
                letters=longer["letters"],
                purpose=other["purpose"] if pd.notna(other["purpose"]) else row["purpose"],
                disclosed=other["disclosed"] or row["disclosed"],
            )
            return True
    return False
