"""Each hotel's reviews, summed up week by week."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from stayrank.schemas.reviews import TEXT_SCORES
from stayrank.text.formulas import readability
from stayrank.text.subjectivity import SubjectivityClassifier
from stayrank.weeks import monday_of, mondays, week_labels

FIRST_WEEK = "1990-W01"
_MEANS = {"rating": "review_rating", "disclosed": "disclosure"} | {
    column.name: column.name for column in TEXT_SCORES
}
_CATEGORIES = ("tourist", "business", "family", "romance", "kids", "seniors", "pets", "disability")


def first_monday_after(days: pd.Series) -> pd.Series:
    """Give the Monday from which a review of each day is known."""
    return mondays(days) + pd.Timedelta(weeks=1)


def running_means(scored: pd.DataFrame) -> pd.DataFrame:
    """A row for each hotel and Monday that follows a review of it, over all its earlier reviews.

    A tie between travel categories goes to the wider one.
    """
    weeks = scored.groupby(["hotel_id", first_monday_after(scored["date"]).rename("monday")])
    rows, row_of = weeks.size().index.to_frame(index=False), weeks.ngroup().to_numpy()
    hotel = pd.factorize(rows["hotel_id"])[0]

    def so_far(columns: Mapping[str, pd.Series]) -> pd.DataFrame:
        weights = (column.to_numpy(float, na_value=0) for column in columns.values())
        sums = np.array([np.bincount(row_of, some, len(rows)) for some in weights], float)
        return pd.DataFrame(sums.T, columns=[*columns], copy=False).groupby(hotel).cumsum()

    given = {ours: scored[theirs] for theirs, ours in _MEANS.items() if theirs in scored}
    counts = so_far({n: c.notna() for n, c in ({"review_count": scored["date"]} | given).items()})
    rows["review_count"] = counts.pop("review_count")
    named = so_far({name: scored["purpose"] == name for name in _CATEGORIES}).to_numpy()
    most = np.where(named.any(axis=1), named.argmax(axis=1), -1)
    rows = pd.concat([rows, so_far(given) / counts], axis="columns")
    return rows.assign(travel_category=pd.array(_CATEGORIES, "str").take(most, allow_fill=True))


def weekly_features(
    scored: pd.DataFrame,
    early: pd.DataFrame,
    starts: Sequence[pd.Timestamp],
    older: Sequence[SubjectivityClassifier | None],
    hotel_ids: pd.Series,
) -> pd.DataFrame:
    """Make `review_features`, each week's row with the classifier that serves that week.

    Every hotel also gets a first row, since having no reviews is a count and not a gap.

    Args:
        scored: Every review, with its scores from the newest classifier.
        early: Those from before that classifier starts, with their text. They are few.
        starts: Each classifier's first Monday; `older` holds all classifiers but the newest.
    """
    eras = [early.join(readability(early["text"], c)) for c in [None, *older][: len(starts)]]
    bounds, parts = pairwise([pd.Timestamp(monday_of(FIRST_WEEK)), *starts, pd.Timestamp.max]), []
    for means, (start, end) in zip(map(running_means, [*eras, scored]), bounds, strict=True):
        means = means[means["monday"] < end]
        means = means.assign(monday=means["monday"].clip(lower=start))
        is_first = means["monday"] == start
        parts += [means[is_first].drop_duplicates("hotel_id", keep="last"), means[~is_first]]
    rows = pd.concat(parts, ignore_index=True)
    rows["week"] = week_labels(rows.pop("monday"))
    everyone = pd.concat([hotel_ids, rows["hotel_id"]]).drop_duplicates()
    first = pd.DataFrame({"hotel_id": everyone, "week": FIRST_WEEK, "review_count": 0})
    rows = pd.concat([first, rows], ignore_index=True)
    return rows.assign(log_review_count=np.log1p(rows["review_count"]))
