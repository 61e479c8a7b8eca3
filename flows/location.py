"""The location branch."""

from datetime import date

from stayrank.flows.running import Run, Step
from stayrank.tasks.geotags import FORMATS, measure_geotags, read_geotags
from stayrank.tasks.location import (
    code_opening_survey,
    ingest_crime,
    ingest_votes,
    label_hotels,
    locate_hotels,
    write_location,
)
from stayrank.tasks.reviews import merge_page_reviews
from stayrank.tasks.tiles import classify_tiles, describe_tiles


def submit_location(run: Run, sources: list[Step], as_of: date) -> list[Step]:
    """Where one source fails, the others go on, beside that one's last good table."""
    run.submit(code_opening_survey)
    files = [run.submit(read_geotags, name=name) for name in FORMATS]
    for step in run.steps:
        if step.name == merge_page_reviews.task_run_name:  # pages may give coordinates
            run.wait(step)
    places = run.submit(locate_hotels, sources, as_of=as_of)
    views = run.submit(describe_tiles, [places])
    voted = run.submit(label_hotels, [places, run.submit(ingest_votes)])
    crime = run.submit(ingest_crime)
    # `succeeded` waits without passing a failure on, as `after` would.
    run.succeeded(files)
    run.succeeded([voted, run.submit(measure_geotags, [places])])
    run.succeeded([crime, run.submit(classify_tiles, [views])])
    return [run.submit(write_location, [places])]
