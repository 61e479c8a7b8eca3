"""Each hotel's reviews, summed up week by week."""

from collections.abc import Iterable, Sequence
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
    hotel, ids = scored["hotel_id"].factorize(sort=True)
    week, weeks = first_monday_after(scored["date"]).factorize(sort=True)
    row_of, cells = pd.factorize(hotel * len(weeks) + week, sort=True)
    hotel, week = np.divmod(cells, len(weeks))

    def so_far(columns: Iterable[np.ndarray | None]) -> np.ndarray:
        sums = np.array([np.bincount(row_of, some, len(cells)) for some in columns], float)
        return pd.DataFrame(sums.T, copy=False).groupby(hotel).cumsum().to_numpy().T

    given = {
        ours: scored[theirs].to_numpy(float, na_value=np.nan)
        for theirs, ours in _MEANS.items()
        if theirs in scored
    }
    count, *counts = so_far([None, *(~np.isnan(some) for some in given.values())])
    totals = so_far(np.where(np.isnan(some), 0, some) for some in given.values())
    means = totals / np.where(counts, counts, np.nan)
    purpose = pd.Index(_CATEGORIES).get_indexer(scored["purpose"].astype("category").array)
    named = so_far(purpose == k for k in range(len(_CATEGORIES)))
    most = np.where(named.any(axis=0), named.argmax(axis=0), -1)
    return pd.DataFrame(
        {"hotel_id": ids[hotel], "monday": weeks[week], "review_count": count}
        | dict(zip(given, means, strict=True))
        | {"travel_category": pd.array(_CATEGORIES, "str").take(most, allow_fill=True)}
    )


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
