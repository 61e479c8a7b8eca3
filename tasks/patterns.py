"""Mining the context log."""

from pathlib import Path
from typing import TYPE_CHECKING

from stayrank.config import Settings, Source
from stayrank.lake import Lake, digest_files, fingerprint
from stayrank.outcome import Outcome
from stayrank.schemas import patterns as schema
from stayrank.schemas.sources import REJECTS
from stayrank.sources import find_files
from stayrank.tasks.sources import accept_reading
from stayrank.tasks.stage import stage

if TYPE_CHECKING:
    from stayrank.patterns.study import Study

TITLE = "mine patterns"
LOG, QUESTIONNAIRE = "context_log", "context_questionnaire"
TABLES = (
    schema.PATTERN_INTEREST,
    schema.PATTERN_OMISSIONS,
    schema.PATTERN_COVERAGE,
    schema.PATTERN_HIT_RATES,
    schema.PATTERN_OFFERS,
    schema.PATTERN_CONTEXTS,
    schema.PATTERN_FACTORS,
    schema.PATTERN_RULES,
)


def _files(source: Source | None, name: str) -> list[Path]:
    return find_files(source.path, f"sources.{name}") if source else []


def _clear(lake: Lake) -> None:
    for table in TABLES:
        lake.delete(table)
    for name in (LOG, QUESTIONNAIRE):
        lake.delete(REJECTS, name)
    for chart in (schema.RULES_CHART, schema.NETWORK_CHART):
        lake.store.delete(chart)


def _store(lake: Lake, found: "Study", made: str, facts: dict[str, object]) -> None:
    from stayrank.patterns.charts import draw_network, draw_rules, render

    charts = {schema.RULES_CHART: render(draw_rules(found.rules))}
    if found.network:
        charts[schema.NETWORK_CHART] = render(draw_network(found.network))
    with lake.store.lock(TITLE):
        # The charts have no fingerprint, so they change only between the first table and the last.
        for table in TABLES:
            if table is schema.PATTERN_RULES:
                if not found.network:
                    lake.store.delete(schema.NETWORK_CHART)
                for name, image in charts.items():
                    lake.store.put(name, image)
            rows = getattr(found, table.name.removeprefix("pattern_"))
            lake.write(table, rows, fingerprint=made, facts=facts)


@stage(TITLE)
def mine_patterns(settings: Settings) -> Outcome:
    lake, source = Lake(settings.lake), settings.sources.context_log
    asked = settings.sources.context_questionnaire
    if source is None:
        _clear(lake)
        return Outcome(TITLE, "skipped")
    files = [*_files(source, LOG), *_files(asked, QUESTIONNAIRE)]
    made = fingerprint(source, asked, settings.patterns, digest_files(files))
    fresh = lake.is_fresh(made, TABLES) and lake.is_fresh(made, [REJECTS], LOG)
    if fresh and (stored := lake.footer(schema.PATTERN_RULES)):
        facts = stored.facts
        return Outcome(TITLE, "unchanged", facts["rows_in"], stored.rows, facts["rejected"])

    from stayrank.patterns.log import attributes_of, read_log
    from stayrank.patterns.questionnaire import read_answers
    from stayrank.patterns.study import study

    log, answers = accept_reading(lake, read_log(source), source, LOG, made), None
    notes, rejected = log.notes, len(log.rejects)
    if asked:
        reading = accept_reading(
            lake, read_answers(asked, attributes_of(log.rows)), asked, QUESTIONNAIRE, made
        )
        answers, notes = reading.rows, notes + reading.notes
    else:
        lake.delete(REJECTS, QUESTIONNAIRE)
    found = study(log.rows, settings.patterns, answers)
    notes, rows_in = notes + found.notes, len(log.rows) + rejected
    _store(lake, found, made, {"rows_in": rows_in, "rejected": rejected, "notes": notes})
    listed = found.rules[~found.rules["restates"]]
    tables = {
        "Rules": listed[["condition", "outcome", "rows", "support", "confidence", "lift"]].head(50),
        "Coverage": found.coverage,
        "Hit rates": found.hit_rates,
        "Context factors": found.factors,
        "Rejected rows": log.rejects.head(50),
    }
    shown = {title: table for title, table in tables.items() if len(table)}
    return Outcome(TITLE, "done", rows_in, len(found.rules), rejected, notes, shown)
