"""Mining the context log."""

from stayrank.config import Settings
from stayrank.lake import Lake
from stayrank.outcome import Outcome
from stayrank.schemas import patterns as schema
from stayrank.schemas.sources import REJECTS
from stayrank.tasks.sources import SourceRows, accept_reading
from stayrank.tasks.stage import stage
from stayrank.tasks.stage_data import Folder, Part

LOG, QUESTIONNAIRE = "context_log", "context_questionnaire"
TABLES = (
    schema.PATTERN_INTEREST,
    schema.PATTERN_OMISSIONS,
    schema.PATTERN_COVERAGE,
    schema.PATTERN_HIT_RATES,
    schema.PATTERN_OFFERS,
    schema.PATTERN_MOVES,
    schema.PATTERN_PLACE_PAIRS,
    schema.PATTERN_WEIGHTS,
    schema.PATTERN_CONTEXTS,
    schema.PATTERN_FACTORS,
    schema.PATTERN_RULES,
)


@stage(
    "mine patterns",
    reads=[SourceRows(f"sources.{LOG}.path"), SourceRows(f"sources.{QUESTIONNAIRE}.path")],
    writes=[*TABLES, Part(REJECTS, LOG), Part(REJECTS, QUESTIONNAIRE), Folder("pattern_charts")],
    settings=["patterns"],
    needs_any=[f"sources.{LOG}"],
)
def mine_patterns(lake: Lake, settings: Settings) -> Outcome:
    """Read the context log and any questionnaire, and store the rules with their charts."""
    from stayrank.charts import render
    from stayrank.patterns.charts import draw_network, draw_rules
    from stayrank.patterns.log import attributes_of, read_log
    from stayrank.patterns.questionnaire import read_answers
    from stayrank.patterns.study import study

    source, asked = settings.sources.context_log, settings.sources.context_questionnaire
    assert source
    log, answers = accept_reading(lake, read_log(source), source, LOG), None
    notes, rejected = log.notes, len(log.rejects)
    if asked:
        reading = read_answers(asked, attributes_of(log.rows))
        answers = accept_reading(lake, reading, asked, QUESTIONNAIRE).rows
        notes = notes + reading.notes
    else:
        lake.delete(REJECTS, QUESTIONNAIRE)
    found = study(log.rows, settings.patterns, answers)
    lake.store.put(schema.RULES_CHART, render(draw_rules(found.rules)))
    if found.network:
        lake.store.put(schema.NETWORK_CHART, render(draw_network(found.network)))
    else:
        lake.store.delete(schema.NETWORK_CHART)
    for table in TABLES:
        lake.write(table, getattr(found, table.name.removeprefix("pattern_")))
    notes, rows_in = notes + found.notes, len(log.rows) + rejected
    listed = found.rules[~found.rules["restates"]]
    tables = {
        "Rules": listed[["condition", "outcome", "rows", "support", "confidence", "lift"]],
        "Coverage": found.coverage,
        "Hit rates": found.hit_rates.drop(columns="verdict"),
        "Context factors": found.factors,
        "Rejected rows": log.rejects.drop(columns="cell", errors="ignore"),
    }
    details = found.findings
    return Outcome("", "done", rows_in, len(found.rules), rejected, notes, tables, details=details)
