"""Each hotel's reviews, summed up week by week. No row depends on a review after its Monday."""

import numpy as np
import pandas as pd

from stayrank.schemas.reviews import ASPECT_OF_COLUMN, ASPECTS, TEXT_SCORES
from stayrank.weeks import mondays, week_labels

FIRST_WEEK = "1990-W01"
HALF_LIFE = pd.Timedelta(days=730)
PRIOR_REVIEWS = 8.0  # every hotel starts as if it had this many average reviews
MAX_QUIET_QUARTERS = 24  # after so long without a review, a hotel's scores are left as they are
# What it takes to say that guests praise an aspect, or complain of it. The reviews are faded.
MIN_REVIEWS, MIN_PRAISE_SHARE, MIN_COMPLAINT_SHARE = 3.0, 0.8, 0.5
CLEAR_COMPLAINT = -0.25  # a milder score may come from one doubtful word

_CATEGORIES = ("tourist", "business", "family", "romance", "kids", "seniors", "pets", "disability")


def first_monday_after(days: pd.Series) -> pd.Series:
    """Give the Monday from which a review of each day is known."""
    return mondays(days) + pd.Timedelta(weeks=1)


def _growth(days: pd.Series | pd.DatetimeIndex) -> np.ndarray:
    """Double with each half-life, so that a review's weight on a Monday is a ratio of two."""
    half_lives = np.asarray((days - pd.Timestamp("2000-01-01")) / HALF_LIFE, float)
    return np.exp2(half_lives.clip(-500, 500))


def _with_quiet_quarters(cells: np.ndarray, weeks: pd.DatetimeIndex) -> np.ndarray:
    """Add a cell in each quarter that opens after a hotel's review, so that its scores fade.

    Args:
        cells: In order, the hotel times `len(weeks)` plus the week of each row with new reviews.
        weeks: The Mondays on which any hotel has new reviews.
    """
    openings = np.flatnonzero(~weeks.to_period("Q").duplicated())
    hotel, week = np.divmod(cells, len(weeks))
    is_last = hotel != np.append(hotel[1:], -1)
    until = np.where(is_last, len(weeks), np.roll(week, -1))
    first = openings.searchsorted(week, side="right")
    counts = (openings.searchsorted(until) - first).clip(0, MAX_QUIET_QUARTERS)
    quarters = np.repeat(first - counts.cumsum() + counts, counts) + np.arange(counts.sum())
    return np.union1d(cells, np.repeat(hotel, counts) * len(weeks) + openings[quarters])


class _Rows:
    """The hotels and Mondays that get a row. Its methods take a value for each review."""

    def __init__(self, reviews: pd.DataFrame) -> None:
        hotel, hotels = reviews["hotel"].factorize(sort=True)
        self._review_week, weeks = first_monday_after(reviews["date"]).factorize(sort=True)
        review_cells = hotel * len(weeks) + self._review_week
        cells = _with_quiet_quarters(np.unique(review_cells), weeks)
        self._review_row = cells.searchsorted(review_cells)
        hotel, self._week = np.divmod(cells, len(weeks))
        self._hotel = pd.Categorical.from_codes(hotel, range(len(hotels)))
        self._review_growth = _growth(reviews["date"])
        self._week_growth = _growth(weeks)
        self.hotels, self.mondays = hotels[hotel], pd.Series(weeks[self._week])

    def total(self, values: np.ndarray) -> np.ndarray:
        """Sum over each row's hotel's earlier reviews."""
        sums = pd.Series(np.bincount(self._review_row, values, len(self._week)), dtype=float)
        return sums.groupby(self._hotel, observed=False).cumsum().to_numpy()

    def faded(self, values: np.ndarray) -> np.ndarray:
        """Sum as `total` does, but halve each review's weight with each half-life of its age."""
        return self.total(values * self._review_growth) / self._week_growth[self._week]

    def _faded_of_all_hotels(self, values: np.ndarray) -> np.ndarray:
        sums = np.bincount(self._review_week, values * self._review_growth).cumsum()
        return (sums / self._week_growth)[self._week]

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Average the values that are known."""
        counts = self.total(~np.isnan(values))
        return self.total(np.nan_to_num(values)) / np.where(counts > 0, counts, np.nan)

    def shrunk_mean(self, values: np.ndarray, neutral_reviews: float = 0) -> np.ndarray:
        """Give (Σ w·value + k·prior) / (Σ w + k), or null where no value is known.

        w is a review's faded weight, and k is `PRIOR_REVIEWS`. The prior is the faded mean of all
        hotels' earlier reviews, and of `neutral_reviews` more whose value is 0.
        """
        is_known, filled = ~np.isnan(values), np.nan_to_num(values)
        counts = self.faded(is_known)
        everyone = np.where(counts > 0, self._faded_of_all_hotels(is_known), np.nan)
        prior = self._faded_of_all_hotels(filled) / (everyone + neutral_reviews)
        return (self.faded(filled) + PRIOR_REVIEWS * prior) / (counts + PRIOR_REVIEWS)


def _travel_category(rows: _Rows, purposes: pd.Series) -> pd.api.extensions.ExtensionArray:
    """Give the purpose that is named most. A tie goes to the wider one."""
    purpose = pd.Index(_CATEGORIES).get_indexer(purposes.astype("category").array)
    named = np.array([rows.total(purpose == k) for k in range(len(_CATEGORIES))])
    most = np.where(named.any(axis=0), named.argmax(axis=0), -1)
    return pd.array(_CATEGORIES, "str").take(most, allow_fill=True)


def _name_aspects(marks: list[np.ndarray]) -> pd.api.extensions.ExtensionArray:
    """Join the names of the aspects that each row has marked."""
    codes, distinct = pd.factorize(sum(marked << k for k, marked in enumerate(marks)))
    names = [" ".join(name for k, name in enumerate(ASPECTS) if bits >> k & 1) for bits in distinct]
    return pd.array(names, "str").take(codes)


def _aspect_columns(rows: _Rows, scored: pd.DataFrame) -> dict[str, object]:
    columns: dict[str, object] = {}
    praised, criticised = [], []
    for name, aspect in ASPECT_OF_COLUMN.items():
        scores = scored[aspect].to_numpy(float)
        columns[name] = rows.shrunk_mean(scores, neutral_reviews=PRIOR_REVIEWS)
        columns[f"{aspect}_mentions"] = mentions = rows.faded(~np.isnan(scores))
        praises, complaints = rows.faded(scores > 0), rows.faded(scores <= CLEAR_COMPLAINT)
        praised.append(praises >= np.maximum(MIN_REVIEWS, MIN_PRAISE_SHARE * mentions))
        criticised.append(complaints >= np.maximum(MIN_REVIEWS, MIN_COMPLAINT_SHARE * mentions))
    verdicts = {"praised_for": _name_aspects(praised), "criticised_for": _name_aspects(criticised)}
    return columns | verdicts


def _reviewed_weeks(scored: pd.DataFrame) -> pd.DataFrame:
    rows = _Rows(scored)

    def numbers(name: str) -> np.ndarray:
        return scored[name].to_numpy(float, na_value=np.nan)

    columns = {
        "hotel": rows.hotels,
        "week": week_labels(rows.mondays),
        "review_count": rows.total(np.ones(len(scored))),
        "review_rating": rows.mean(numbers("rating")),
        "disclosure": rows.mean(numbers("disclosed")),
        "travel_category": _travel_category(rows, scored["purpose"]),
        **{column.name: rows.shrunk_mean(numbers(column.name)) for column in TEXT_SCORES},
        **_aspect_columns(rows, scored),
    }
    return pd.DataFrame(columns, copy=False)


def weekly_features(scored: pd.DataFrame, hotels: pd.Series) -> pd.DataFrame:
    """Make `review_features` from the reviews and their scores, by the number in `hotel`.

    Every hotel also gets a first row, since having no reviews is a count and not a gap.
    """
    rows = pd.DataFrame({"hotel": hotels, "week": FIRST_WEEK, "review_count": 0})
    if len(scored):
        later = _reviewed_weeks(scored)
        rows = pd.concat([rows, later[later["week"] > FIRST_WEEK]], ignore_index=True)
    return rows.assign(log_review_count=np.log1p(rows["review_count"]))
