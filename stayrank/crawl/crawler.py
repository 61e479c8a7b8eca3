"""Following each hotel's list of reviews as far as it is new."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from datetime import date

from stayrank.config.reviews import ReviewSettings
from stayrank.crawl.archive import Archive, Journal, Visit
from stayrank.crawl.page import Page
from stayrank.crawl.parsing import parse_stored
from stayrank.crawl.profiles import Profile
from stayrank.web import (
    OTHER_HOST,
    FetchError,
    FetchPolicy,
    OutOfTime,
    PoliteClient,
    Postponed,
    host_of,
)

MAX_HOSTS_AT_ONCE = 16
PROGRESS_SECONDS = 10
GONE = (404, 410)


@dataclass
class CrawlReport:
    """One hotel's crawl: pages answered and new, and what went wrong."""

    hotel_id: str
    answered: int = 0
    stored: int = 0
    problems: list[FetchError] = field(default_factory=list)
    is_out_of_time: bool = False


@dataclass(frozen=True)
class _Crawler:
    client: PoliteClient
    archive: Archive
    profiles: Sequence[Profile]
    parser: str
    max_pages: int
    reports: list[CrawlReport] = field(default_factory=list)

    def fetch(self, journal: Journal, url: str, report: CrawlReport) -> tuple[Page | None, bool]:
        """The page, or None if it is as last read; and whether another parser read it then."""
        last, version = journal.visits.get(url), journal.latest(url)
        is_reread = last is not None and last.parser != self.parser
        is_needed = bool(is_reread and version and self.archive.body(version) is None)
        validators = (last.etag, last.last_modified) if last and not is_needed else ()
        answer = self.client.get(url, *validators)
        report.answered += 1
        if is_new := not answer.is_unchanged and (is_needed or not journal.holds(url, answer.body)):
            self.archive.add(journal, url, answer.body, answer.charset)
            report.stored += 1
        kept = (last.etag, last.last_modified) if last and answer.is_unchanged else (None, None)
        journal.visits[url] = Visit(
            etag=answer.headers.get("etag", kept[0]),
            last_modified=answer.headers.get("last-modified", kept[1]),
            parser=self.parser,
        )
        version = journal.latest(url)
        if not version or not (is_new or is_reread):
            return None, False
        return parse_stored(self.archive, version, self.profiles, answer.url), is_reread

    def advance(self, journal: Journal, url: str, report: CrawlReport) -> str | None:
        """Fetch a pending page, and give the next one if unseen reviews may be on it."""
        page, is_reread = self.fetch(journal, url, report)
        if page is None:
            return None
        keys = [review.key for review in page.reviews]
        journal.unsettled.update(keys)
        # Sites pin old reviews to the top, so only the last one shows that the rest are known.
        is_known = bool(keys) and keys[-1] in journal.settled
        may_have_grown = is_reread or url in journal.watched
        if (depth := journal.pending[url]) > 1:
            days = [review.date for review in page.reviews if review.date]
            is_oldest_first = bool(days) and max(days) > (journal.first_page_until or date.max)
            journal.watched.pop(url, None)
            if not page.next_url and (is_oldest_first or not keys):
                journal.watched[url] = depth
        else:
            journal.first_page_until = max((r.date for r in page.reviews if r.date), default=None)
        if is_known and not (may_have_grown and page.next_url not in journal.visits):
            return None
        return page.next_url

    def crawl(self, journal: Journal, start: str) -> None:
        report, asked = CrawlReport(journal.hotel_id), set[str]()
        self.reports.append(report)
        journal.pending |= journal.watched | {start: 1}
        while due := [u for u, n in journal.pending.items() if n <= self.max_pages]:
            if not (due := [url for url in due if url not in asked]):
                break
            url = min(due, key=journal.pending.__getitem__)
            asked.add(url)
            try:
                following = self.advance(journal, url, report)
            except Postponed as error:  # the hotel keeps its place in the queue
                report.is_out_of_time = isinstance(error, OutOfTime)
                report.problems += [] if report.is_out_of_time else [error]
                if report.answered:
                    self.archive.save(journal)
                return
            except FetchError as error:
                report.problems.append(error)
                if url == start:
                    break
                if error.status in GONE:
                    del journal.pending[url]
                    journal.watched.pop(url, None)
                continue
            depth = journal.pending.pop(url)
            if following and not self.client.allows(following):
                report.problems.append(FetchError(OTHER_HOST, following))
            elif following and following not in asked:
                journal.pending[following] = depth + 1
                self.archive.save(journal)
        else:
            journal.settled, journal.unsettled = journal.settled | journal.unsettled, set()
        journal.checked_at = time.time()
        self.archive.save(journal)

    def crawl_host(self, hotels: list[tuple[str, str]]) -> None:
        """The longest unvisited go first, so that none starves."""
        journals = [(self.archive.journal(hotel_id, url), url) for hotel_id, url in hotels]
        for journal, url in sorted(journals, key=lambda pair: pair[0].checked_at):
            self.crawl(journal, url)


def crawl(
    hotels: Sequence[tuple[str, str]],
    archive: Archive,
    settings: ReviewSettings,
    profiles: Sequence[Profile] = (),
    parser: str = "",
    progress: Callable[[str], None] = lambda _: None,
) -> list[CrawlReport]:
    """Store what is new at each (hotel id, URL), with hosts in parallel, within the time budget.

    Args:
        parser: Names the parsing code and profiles. When it changes, unchanged pages are read
            again from the archive, in case they now show a next page.
        progress: Is told how far the crawl has come, every few seconds.
    """
    by_host = defaultdict(list)
    for hotel_id, url in hotels:
        by_host[host_of(url)].append((hotel_id, url))
    policy = FetchPolicy(
        delay=settings.delay_seconds,
        timeout=settings.timeout_seconds,
        retries=settings.retries,
        max_bytes=settings.max_page_bytes,
        contact=settings.contact,
        deadline=time.monotonic() + 60 * settings.max_crawl_minutes,
    )
    with (
        ThreadPoolExecutor(MAX_HOSTS_AT_ONCE) as pool,
        PoliteClient([*by_host, *settings.extra_hosts], policy) as client,
    ):
        crawler = _Crawler(client, archive, profiles, parser, settings.max_pages)
        hosts = [pool.submit(crawler.crawl_host, listed) for listed in by_host.values()]
        while wait(hosts, PROGRESS_SECONDS).not_done:
            pages = sum(report.answered for report in crawler.reports)
            progress(
                f"at hotel {len(crawler.reports):,} of {len(hotels):,}, {pages:,} pages fetched, "
                f"at most {max(policy.deadline - time.monotonic(), 0):,.0f} seconds left"
            )
    for host in hosts:
        host.result()
    return sorted(crawler.reports, key=lambda report: report.hotel_id)
