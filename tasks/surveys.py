"""Learning motive rules from the survey."""

from stayrank.config import Settings
from stayrank.lake import Lake, digest_files, fingerprint
from stayrank.outcome import Outcome
from stayrank.schemas.surveys import CHART_FOLDER, MOTIVE_RULES, MOTIVE_TABLES
from stayrank.sources import find_files
from stayrank.surveys.formats import SUFFIXES
from stayrank.tasks.stage import stage

TITLE = "learn motives"


@stage(TITLE)
def learn_motives(settings: Settings) -> Outcome:
    lake, source = Lake(settings.lake), settings.sources.surveys
    if source is None:
        for table in reversed(MOTIVE_TABLES):
            lake.delete(table)
        for name in lake.store.names(CHART_FOLDER):
            lake.store.delete(f"{CHART_FOLDER}/{name}")
        return Outcome(TITLE, "skipped")
    files = find_files(source.path, "sources.surveys", SUFFIXES)
    made = fingerprint(source, settings.surveys, settings.simulated, digest_files(files))
    stored = lake.footer(MOTIVE_RULES)
    if (
        stored
        and lake.is_fresh(made, MOTIVE_TABLES)
        and stored.facts["charts"] == lake.store.names(CHART_FOLDER)
    ):
        return Outcome(TITLE, "unchanged", stored.facts["rows_read"], stored.rows)

    from stayrank.surveys.survey import read_survey
    from stayrank.twice_learning.analysis import analyse
    from stayrank.twice_learning.charts import draw_charts

    survey = read_survey(source)
    found = analyse(survey, settings.surveys)
    charts = draw_charts(found, settings.simulated)
    facts = {
        "model": found.model.to_json(),
        "rows_read": survey.rows_read,
        "charts": sorted(charts),
    }
    frames = (found.notes, found.errors, found.p_values, found.importance, found.rules)
    # The charts have no fingerprint, so they are written between tables that have one.
    with lake.store.lock(CHART_FOLDER):
        for table, frame in zip(MOTIVE_TABLES[:-1], frames, strict=False):
            lake.write(table, frame, fingerprint=made)
        for name, image in charts.items():
            lake.store.put(f"{CHART_FOLDER}/{name}", image)
        lake.write(MOTIVE_RULES, found.rules, fingerprint=made, facts=facts)
    tables = {"Rules": found.rules, "Errors": found.errors, "Importance": found.importance}
    notes = list(found.notes["note"])
    return Outcome(TITLE, "done", survey.rows_read, len(found.rules), notes=notes, tables=tables)
