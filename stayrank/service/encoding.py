"""An answer as JSON, written column by column, which is quicker than a list of objects."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from pydantic_core import to_json

from stayrank.ranking.live import Scores
from stayrank.service.contract import MAX_OFFERS

_RANKS = [b',"rank":%d,"advantage":' % rank for rank in range(1, MAX_OFFERS + 1)]
_ENDS = np.array([b'],"is_known":%b},{"hotel_id":' % flag for flag in (b"false", b"true")], object)


def _each(values: Sequence[Any]) -> list[bytes]:
    """Encode each value. Text has its line breaks escaped, so those that are left part values."""
    return to_json(values, indent=0, inf_nan_mode="null")[2:-2].split(b",\n")


@lru_cache(maxsize=64)
def _phrases(phrases: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Each phrase as an offer's first reason, and as a later one. The last entry is for none."""
    texts = _each(phrases)
    first, later = ([start + text for text in texts] for start in (b',"reasons":[', b","))
    return np.array(first, object), np.array([*later, b""], object)


@dataclass(frozen=True)
class Answer:
    """A `contract.Ranking`.

    Attributes:
        fields: All but `hotels` and `simulated`.
        ids: In the order of the offers, like the `scores`.
        order: The offers' positions, best first.
    """

    fields: dict[str, Any]
    ids: Sequence[str]
    scores: Scores
    order: np.ndarray

    def as_json(self, simulated: bool) -> bytes:
        """Encode it."""
        scores, order, count = self.scores, self.order, len(self.order)
        (first, later), codes = _phrases(scores.reasons.phrases), scores.reasons.codes[:, order]
        columns = [
            _each(np.array(self.ids, object)[order].tolist()),
            _RANKS[:count],
            _each(scores.advantage[order].tolist()),
            [b',"value":'] * count,
            _each(scores.value[order].tolist()),
            first[codes[0]].tolist(),
            *later[codes[1:]].tolist(),
            _ENDS.take(scores.is_known[order]).tolist(),
        ]
        cells = [b""] * (count * len(columns))
        for place, column in enumerate(columns):
            cells[place :: len(columns)] = column
        head = to_json({"simulated": simulated} | self.fields)[:-1]
        cells[0] = head + b',"hotels":[{"hotel_id":' + cells[0]
        cells[-1] = cells[-1].removesuffix(b',{"hotel_id":') + b"]}"
        return b"".join(cells)
