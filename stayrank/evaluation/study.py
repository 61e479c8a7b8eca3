"""The paper's blind comparison: people choose between two top tens without knowing their makers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from stayrank.config import Settings, Source
from stayrank.errors import InputError, SettingsError, StayrankError, nearest
from stayrank.evaluation.baselines import OURS, RATINGS, baseline_scores, numbers_of
from stayrank.evaluation.measures import TOP
from stayrank.lake import Lake, fingerprint
from stayrank.markets import join_history
from stayrank.model import CityModel, ranking_table
from stayrank.schemas import Column
from stayrank.schemas.evaluation import JUDGE, PAIR_ID, STUDY_PAIRS, STUDY_VOTES
from stayrank.sources.reader import read_table

BALLOT = ["pair_id", "judge", "city", "week", "list_a", "list_b", "choice"]
_VOTE = [PAIR_ID.name, JUDGE.name]
_CHOICES = {"a": "A", "list a": "A", "b": "B", "list b": "B", "tie": "tie", "same": "tie"}
_FILLED_BALLOT = (
    PAIR_ID,
    Column("judge", "label", "Defaults to the one it was exported for.", nullable=True),
    Column("choice", "text", "A, B or tie.", nullable=True, aliases=("vote",)),
)


def _descriptions(model: CityModel, ranking: pd.DataFrame) -> np.ndarray:
    """A line for each hotel that reads the same whichever list it is in."""
    numbers = numbers_of(model, ranking)
    ratings = next((numbers[name] for name in RATINGS if name in numbers), np.nan * ranking["rank"])
    names = ranking["name"].fillna("Hotel " + ranking["hotel_id"])
    lines = []
    for name, stars, rating, price in zip(
        names, ranking["stars"], ratings, ranking["price"], strict=True
    ):
        facts = {f"{stars:g} stars": stars, f"rated {rating:.1f}": rating}
        known = [text for text, number in facts.items() if not pd.isna(number)]
        lines.append(" | ".join([" ".join(name.split()), *known, f"{price:,.2f} a night"]))
    return np.array(lines)


def _top_tens(
    model: CityModel, ranking: pd.DataFrame, scores: pd.DataFrame, rng: np.random.Generator
) -> pd.Series:
    """Each method's list as text. Ties fall at random, since our own order would give us away."""
    lines, chance = _descriptions(model, ranking), rng.random(len(ranking))
    tops = {name: lines[np.lexsort((chance, -score))[:TOP]] for name, score in scores.items()}
    return pd.Series(
        {name: "\n".join(f"{n}. {t}" for n, t in enumerate(top, 1)) for name, top in tops.items()}
    )


def draw_pairs(
    settings: Settings,
    models: Sequence[CityModel],
    judges: int,
    baselines: Sequence[str] = (),
    seed: int | None = None,
) -> pd.DataFrame:
    """Each judge's pair for every city and baseline, with the columns of `BALLOT` and the key.

    Which side is ours and the order of a judge's pairs are random. Identical lists make no pair.
    """
    history, rng = join_history(Lake(settings.lake).read), np.random.default_rng(seed)
    contests, offered = [], set()
    for model in models:
        ranking = ranking_table(model)
        market = ranking.iloc[0][["city", "week", "as_of"]]
        known = history.of_city(market["city"]).known_before(
            market["as_of"].date(), settings.markets.history_weeks
        )
        lists = _top_tens(model, ranking, baseline_scores(model, ranking, known), rng)
        offered |= set(lists.index) - {OURS}
        contests += [
            {**market, "baseline": name, "ours": lists[OURS], "theirs": text}
            for name, text in lists.items()
            if text != lists[OURS] and (name in baselines or not baselines)
        ]
    for name in set(baselines) - offered:
        raise SettingsError(f"No baseline is {name!r}. The nearest: {nearest(name, offered)}.")
    if not contests:
        raise StayrankError("These all give our own top ten.", "Choose other cities or baselines.")

    each = pd.DataFrame(contests)
    pairs = pd.concat(
        [
            each.sample(frac=1, random_state=rng).assign(judge=f"judge-{n + 1}")
            for n in range(judges)
        ],
        ignore_index=True,
    )
    first = rng.random(len(pairs)) < 0.5
    pairs = pairs.assign(
        our_side=np.where(first, "A", "B"),
        list_a=pairs["ours"].where(first, pairs["theirs"]),
        list_b=pairs["theirs"].where(first, pairs["ours"]),
        choice="",
    )
    study_id = fingerprint(pairs.reset_index())[:10]
    return pairs.assign(study_id=study_id, pair_id=f"p{study_id}-" + (pairs.index + 1).astype(str))


def _read_votes(path: Path, pairs: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """A filled ballot's votes, and how many rows were left blank."""
    reading = read_table(Source(path=str(path)), _FILLED_BALLOT, "study import")
    rows, judges = reading.rows, pairs.set_index("pair_id")["judge"]
    ids, answered = rows["pair_id"].str.casefold(), rows["choice"].notna()
    votes = pd.DataFrame(
        {
            "pair_id": ids,
            "judge": rows["judge"].str.casefold().fillna(ids.map(judges).astype("str")),
            "choice": rows["choice"].str.casefold().map(_CHOICES).astype("str"),
        }
    )[answered]
    for bad, reason in (
        (~votes["pair_id"].isin(judges.index), "its pair_id was not exported from this lake"),
        (votes["choice"].isna(), "its choice is not A, B or tie"),
        (
            votes.duplicated(_VOTE) & ~votes.duplicated(),
            "its judge gave this pair another vote; give each person their own name under `judge`",
        ),
    ):
        reading = reading.reject(bad.reindex(reading.rows.index, fill_value=False), reason)
    if len(reading.rejects):
        file, row, reason = reading.rejects.iloc[0][["file", "row", "reason"]]
        problem = f"No vote was imported. Bad rows in all: {len(reading.rejects):,}."
        raise InputError(problem, "Fix the ballot.", f"row {row} of {file}", reason)
    if votes.empty:
        raise InputError("The ballot has no votes.", "Write A, B or tie under `choice`.", path)
    return votes.drop_duplicates(), int((~answered).sum())


@dataclass(frozen=True)
class VoteCounts:
    """What an import did with a ballot's rows."""

    new: int
    repeated: int
    replaced: int
    blank: int


def import_votes(lake: Lake, path: Path, replace: bool = False) -> VoteCounts:
    """Add a file's votes: all of them, or none if any row is bad. Importing twice adds nothing."""
    pairs = lake.read(STUDY_PAIRS)
    if pairs.empty:
        raise StayrankError("This lake has no study.", "Run `stayrank study export` first.")
    votes, blank = _read_votes(path, pairs)
    with lake.store.lock(STUDY_VOTES.name):
        stored = lake.read(STUDY_VOTES)
        again = votes.merge(stored, on=_VOTE, suffixes=("", "_before"), validate="1:1")
        changed = again[again["choice"] != again["choice_before"]]
        if len(changed) and not replace:
            raise InputError(
                f"No vote was imported: {len(changed):,} differ from earlier ones.",
                "Give each person a name under `judge`, or pass --replace for a changed mind.",
                cell=f"{changed['judge'].iloc[0]}'s on {changed['pair_id'].iloc[0]}",
            )
        lake.write(STUDY_VOTES, pd.concat([stored, votes]).drop_duplicates(_VOTE, keep="last"))
    return VoteCounts(len(votes) - len(again), len(again) - len(changed), len(changed), blank)


def _holm(p: pd.Series) -> pd.Series:
    ordered = p.dropna().sort_values()
    return (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1)


def preferences(lake: Lake) -> pd.DataFrame:
    """By city and baseline: the share of decided votes for stayrank, and a two-sided sign test."""
    from scipy import stats

    pairs = lake.read(STUDY_PAIRS).drop(columns="judge")
    votes = lake.read(STUDY_VOTES).merge(pairs, on="pair_id", validate="m:1")
    if votes.empty:
        raise StayrankError(
            "There are no votes yet.", "Add some with `stayrank study import FILE`."
        )
    won, tied = votes["choice"] == votes["our_side"], votes["choice"] == "tie"
    counts = pd.DataFrame({"for_stayrank": won, "for_baseline": ~won & ~tied, "ties": tied})
    table = counts.groupby([votes["city"], votes["baseline"]]).sum().reset_index()
    tests = []
    for wins, losses in zip(table["for_stayrank"], table["for_baseline"], strict=True):
        test = stats.binomtest(wins, wins + losses) if wins + losses else None
        found = test and (test.statistic, *test.proportion_ci(0.9), test.pvalue)
        tests.append(found or [np.nan] * 4)
    table[["share", "share_low", "share_high", "p"]] = tests
    return table.assign(p_holm=_holm(table["p"]))
