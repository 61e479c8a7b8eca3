"""From a page's bytes to its hotel and reviews."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from urllib.parse import urldefrag, urljoin

from bs4 import BeautifulSoup
from w3lib.encoding import html_to_unicode

from stayrank.crawl.archive import Archive, PageVersion
from stayrank.crawl.fields import to_reviews
from stayrank.crawl.markup import Markup
from stayrank.crawl.page import Page, Review
from stayrank.crawl.profiles import Pick, Profile, first_value, shipped_profiles
from stayrank.crawl.schema_org import MarkedHotel

_NEXT = Pick(select="link[rel~=next], a[rel~=next]", attribute="href")
_CANONICAL = Pick(select="link[rel~=canonical]", attribute="href")
_BASE = Pick(select="base", attribute="href")


def _completeness(reviews: list[Review]) -> int:
    return sum(bool(r.text) + (r.rating is not None) + (r.date is not None) for r in reviews)


def _next_url(link: str | None, tree: BeautifulSoup, url: str) -> str | None:
    link = link or first_value([_NEXT], tree)
    with suppress(ValueError):
        if link and not link.startswith("#"):
            return urldefrag(urljoin(urljoin(url, first_value([_BASE], tree)), link)).url
    return None


def parse_page(
    html_bytes: bytes,
    *,
    url: str = "",
    charset: str | None = None,
    seen_on: date | None = None,
    profiles: Sequence[Profile] = (),
) -> Page:
    """Read a page with the first site profile that matches it, and with its schema.org markup.

    The reviews come from whichever tells more; the hotel's facts from the profile, then the markup.

    Args:
        url: Where it came from, for the link to the next page and to tell which hotel it is about.
        charset: As the server stated it.
        seen_on: The day that relative dates count back from. Defaults to today.
        profiles: The user's own, which are tried before the shipped ones.
    """
    _, text = html_to_unicode(f"text/html; charset={charset or ''}", html_bytes)
    seen_on = seen_on or datetime.now(UTC).date()
    # The doctype keeps a body that looks like a URL or like XML from raising a warning.
    tree = BeautifulSoup(f"<!doctype html>{text}", "lxml", multi_valued_attributes=None)
    language = str(tree.html.get("lang", ""))[:2].lower() if tree.html else ""
    title = " ".join(tag.get_text(" ") for tag in (tree.title, tree.h1) if tag)
    markup = MarkedHotel(Markup(tree, text), title, [url, first_value([_CANONICAL], tree)])
    page = marked = markup.facts()
    reviews = to_reviews(markup.reviews(), seen_on, None, language)
    if profile := next((p for p in [*profiles, *shipped_profiles()] if p.matches(tree)), None):
        page, written = profile.read(tree)
        picked = to_reviews(written, seen_on, profile.review.date_order, language)
        reviews = max(picked, reviews, key=_completeness)
    placed = marked if page.latitude is None or page.longitude is None else page
    amenities = {name.casefold(): name for name in page.amenities or marked.amenities if name}
    return Page(
        page.layout,
        reviews,
        page.description or marked.description,
        page.stars or marked.stars,
        list(amenities.values()),
        placed.latitude,
        placed.longitude,
        _next_url(page.next_url, tree, url),
    )


def parse_stored(
    archive: Archive, version: PageVersion, profiles: Sequence[Profile], url: str = ""
) -> Page | None:
    """Parse a stored page, unless it has expired. One that defeats the parser has no reviews."""
    if (body := archive.body(version)) is None:
        return None
    url, seen_on = url or version.address, version.seen_at.date()
    try:
        return parse_page(
            body, url=url, charset=version.charset, seen_on=seen_on, profiles=profiles
        )
    except Exception as error:
        return Page(f"unreadable ({type(error).__name__})")
