"""Helpers for tests of the report."""

from pathlib import Path

import numpy as np

from stayrank.schemas.facts import RankingFacts
from stayrank.schemas.rankings import RANKINGS
from stayrank.tasks.report import write_report

HOSTILE = [
    "</script><script>window.hit = 1</script>",
    "<img src=x onerror='window.hit = 1'>",
    "<!--<script>",
    '"><b id="made">&amp; {{ 7 * 7 }} ${1}',
    "فندق 東京 🏨",
    "W" * 150,
]
ROWS = "#hotels tr[data-rank]"


def publish(project, city, ranking):
    facts = RankingFacts(as_of=project.as_of, version="any")
    ranking = ranking.assign(city=city, rank=np.arange(len(ranking)) + 1)
    project.lake.write(RANKINGS, ranking, city, project.week, facts=facts)


def report_address(project, outcomes=()):
    return Path(write_report.fn(project.settings, outcomes).key).as_uri()


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def numbers(page, selector):
    return [float(t.replace("−", "-").replace(",", "")) for t in texts(page, selector)]
