"""Learning motive rules from the survey."""

from stayrank.config import Settings
from stayrank.lake import Lake
from stayrank.outcome import Outcome
from stayrank.schemas.facts import MotiveFacts
from stayrank.schemas.surveys import CHART_FOLDER, MOTIVE_RULES, MOTIVE_TABLES
from stayrank.surveys.formats import SUFFIXES
from stayrank.tasks.stage import stage
from stayrank.tasks.stage_data import Files, Folder
from stayrank.twice_learning.trust import better_than_guessing


@stage(
    "learn motives",
    reads=[Files("sources.surveys.path", SUFFIXES)],
    writes=[*MOTIVE_TABLES, Folder(CHART_FOLDER)],
    settings=["surveys", "simulated"],
    needs_any=["sources.surveys"],
)
def learn_motives(lake: Lake, settings: Settings) -> Outcome:
    """Read the survey, learn its rules, and store them with their errors and charts."""
    from stayrank.surveys.survey import read_survey
    from stayrank.twice_learning.analysis import analyse
    from stayrank.twice_learning.charts import draw_charts

    assert settings.sources.surveys
    survey = read_survey(settings.sources.surveys)
    found = analyse(survey, settings.surveys)
    for name, image in draw_charts(found, settings.simulated).items():
        lake.store.put(f"{CHART_FOLDER}/{name}", image)
    frames = (found.notes, found.errors, found.p_values, found.importance, found.segment_means)
    for table, frame in zip(MOTIVE_TABLES[:-1], frames, strict=True):
        lake.write(table, frame)
    lake.write(MOTIVE_RULES, found.rules, facts=MotiveFacts(model=found.model.to_json()))
    tables = {
        "Rules": found.rules.drop(columns="conditions"),
        "Errors": found.errors,
        "Importance": found.importance,
        "Segment means": found.segment_means,
    }
    notes = list(found.notes["note"])
    is_trusted = found.method in better_than_guessing(found.p_values)
    return Outcome(
        rows_in=survey.rows_read,
        rows_out=len(found.rules),
        notes=notes,
        details=list(found.notes.query("topic == 'verdict'")["note"]) if is_trusted else [],
        tables=tables,
    )
