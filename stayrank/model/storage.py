"""City models as rows of the `city_models` table, and back."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from stayrank.model.city import HOTEL_COLUMNS, Arrays, CityModel, Hotels
from stayrank.model.tastes import Tastes
from stayrank.schemas.city_models import CITY_MODELS

_OF_CITY = ("city", "week", "as_of", "evidence", "currency", "searches")
_PRICES = ("typical_price", "price_level")
_EFFECTS = ("effects", "effect_errors", "price_shifts")


def _as_maps(arrays: Sequence[Arrays], counts: Sequence[int], kind: pa.DataType) -> pa.Array:
    """Make a map for each hotel of each city. All hotels of a city have the same keys."""
    names: dict[str, int] = {}
    keys, items = [np.empty(0, int)], [np.empty(0, kind.to_pandas_dtype())]
    for own, count in zip(arrays, counts, strict=True):
        if own:
            keys.append(np.tile([names.setdefault(name, len(names)) for name in own], count))
            items.append(np.column_stack([*own.values()]).ravel())
    offsets = np.r_[0, np.repeat([len(own) for own in arrays], counts).cumsum()]
    return pa.MapArray.from_arrays(
        pa.array(offsets, pa.int32()),
        pa.array([*names], pa.string()).take(np.concatenate(keys)),
        pa.array(np.concatenate(items), kind, from_pandas=True),
    )


def _from_maps(column: pa.ChunkedArray) -> Arrays:
    maps = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if not len(maps[0]):
        return {}
    start, second, end = (maps.offsets[place].as_py() for place in (0, 1, len(maps)))
    names = maps.keys[start:second].to_pylist()
    items = maps.items[start:end].to_numpy(zero_copy_only=False).reshape(len(maps), len(names))
    return dict(zip(names, items.T.copy(), strict=True))


def to_rows(models: Sequence[CityModel]) -> pd.DataFrame:
    """Make the rows of any number of cities and weeks. Their tastes are stored apart, as JSON."""
    if not models:
        return CITY_MODELS.empty().drop(columns=["version", "batch"])
    hotels = [model.hotels for model in models]
    counts = [len(some) for some in hotels]
    names = ("model_id", *_OF_CITY, *_PRICES)
    cities = pd.DataFrame({name: [getattr(model, name) for model in models] for name in names})
    rows = cities.take(np.repeat(np.arange(len(models)), counts)).reset_index(drop=True)
    for name in HOTEL_COLUMNS:
        rows[name] = np.concatenate([getattr(some, name) for some in hotels])

    def facts(dtype: type) -> list[Arrays]:
        return [{n: v for n, v in h.characteristics.items() if v.dtype == dtype} for h in hotels]

    maps = {
        "numbers": _as_maps(facts(float), counts, pa.float64()),
        "labels": _as_maps(facts(object), counts, pa.string()),
    }
    for name in _EFFECTS:
        maps[name] = _as_maps([getattr(some, name) for some in hotels], counts, pa.float64())
    for name, cells in maps.items():
        rows[name] = pd.arrays.ArrowExtensionArray(cells)
    return CITY_MODELS.cast(rows)


def from_rows(rows: pa.Table, tastes: Tastes) -> CityModel:
    """Build the model of one city and week from its stored rows."""
    of_city = {name: rows[name][0].as_py() for name in _OF_CITY}
    of_city |= {name: float(rows[name].to_numpy()[0]) for name in _PRICES}
    hotels = Hotels.of(
        {name: rows[name].to_numpy() for name in HOTEL_COLUMNS},
        characteristics=_from_maps(rows["numbers"]) | _from_maps(rows["labels"]),
        **{name: _from_maps(rows[name]) for name in _EFFECTS},
    )
    return CityModel(tastes, hotels=hotels, **of_city)
