"""Helpers for tests of the report."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from stayrank.config.operations import CheckSettings
from stayrank.lake import fingerprint
from stayrank.releases.checks import Evidence
from stayrank.releases.drafts import Drafter, Origin
from stayrank.releases.inputs import history_fingerprint
from stayrank.releases.live import open_release
from stayrank.releases.models import save_model
from stayrank.releases.publish import publish
from stayrank.releases.runs import NIGHTLY, record_run
from stayrank.schemas.runs import RUNS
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


def live_model(project):
    release = open_release(project.lake)
    return release.model(release.ranked("Port Alder", project.week))


def release_model(project, model, **changes):
    """Make an altered copy of a city's model live."""
    model = replace(model, **changes)
    sources = history_fingerprint(project.lake, project.settings)
    origin = Origin(model.as_of, model.model_id, sources, True)
    drafter = Drafter(open_release(project.lake), origin, CheckSettings(min_recent_ratio=0))
    evidence = Evidence(10_000, needed=1)
    made = fingerprint(model.city, model.week)
    draft = drafter.draft(
        {model.city: [model.week]}, lambda *_: drafter.add({made: model}, evidence)
    )
    assert draft.results[0].state == "released", draft.results[0].note
    publish(project.lake, [draft], model.as_of, is_nightly=False)


def with_price_basis(project, tastes, basis):
    """Store a copy of a fit whose effect of price rests on something else."""
    price = tastes.price.model_copy(update={"basis": basis, "is_identified": basis != "assumed"})
    tastes = tastes.model_copy(update={"price": price, "model_id": basis})
    save_model(project.lake, tastes, project.as_of, basis)
    return tastes


def hotels_at(model, ranking, **columns):
    """The model's hotels in the order of some rows of its ranking, with other values."""
    rows, arrays = model.ids.rows(ranking["hotel_id"].tolist()), {}
    for name, values in vars(model.hotels).items():
        is_named = isinstance(values, dict)
        arrays[name] = {n: v[rows] for n, v in values.items()} if is_named else values[rows]
    for name, values in columns.items():
        arrays[name] = (
            values if isinstance(values, dict) else np.full(len(rows), values, arrays[name].dtype)
        )
    # Copies of one hotel keep their order.
    return replace(
        model.hotels, **arrays | {"appeal": arrays["appeal"] - 1e-7 * np.arange(len(rows))}
    )


def record(project, outcomes, flow=NIGHTLY, as_of=None):
    """Record a run after all that are there."""
    run_id = f"{len(project.lake.footers(RUNS)):04d}"
    record_run(project.lake, run_id, flow, outcomes, as_of)


def report_address(project, outcomes=()):
    if outcomes:
        record(project, outcomes)
    return Path(write_report.fn(project.settings).key).as_uri()


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def numbers(page, selector):
    return [float(t.replace("−", "-").replace(",", "")) for t in texts(page, selector)]
