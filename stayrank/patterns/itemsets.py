"""Frequent itemsets, counted by grouping columns, and their rules.

A row has one value of each attribute, so the itemsets over some attributes are the groups of those
columns. As in Apriori, only the rows of a frequent itemset are grouped further. No one-hot table is
built. Services, of which a row can have several, are added last through a sparse matrix.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from mlxtend.frequent_patterns import association_rules
from scipy import sparse

from stayrank.patterns.log import codes_of

Item = tuple[str, int]  # an attribute, and the position of its value
Itemset = frozenset[Item]
Rule = tuple[Itemset, Itemset]  # its condition and its outcome
Counts = dict[Itemset, tuple[int, int]]  # rows of the whole log, and mined rows

MAX_CANDIDATES = 2_000_000
_DENSE_CELLS = 4_000_000


class TooManyItemsets(Exception):
    """The itemsets make more candidate rules than allowed."""


@dataclass(frozen=True)
class Baskets:
    """A log as transactions.

    Attributes:
        attributes: The columns whose values are items.
        mined: The rows that the network kept.
    """

    log: pd.DataFrame
    attributes: Sequence[str]
    mined: np.ndarray

    @cached_property
    def services(self) -> list[str]:
        return sorted({*"\n".join(self.log["service"].cat.categories).split("\n")} - {""})

    @cached_property
    def cells(self) -> sparse.csc_array:
        """Cells × services. The last cell is the empty one, so that code -1 finds it."""
        position = {name: i for i, name in enumerate(self.services)}
        written = self.log["service"].cat.categories
        pairs = [(i, position[name]) for i, cell in enumerate(written) for name in cell.split("\n")]
        shape = (len(written) + 1, len(position))
        return sparse.csc_array((np.ones(len(pairs), np.int64), np.array(pairs).T), shape)

    def cells_with(self, service: int) -> np.ndarray:
        return self.cells.indices[self.cells.indptr[service] : self.cells.indptr[service + 1]]

    def label(self, item: Item) -> str:
        name, code = item
        return self.services[code] if name == "service" else self.log[name].cat.categories[code]


def rows_needed(support: float, rows: int) -> int:
    """Return the fewest rows that reach a support."""
    return max(math.ceil(support * rows - 1e-9), 1)


def _count_keys(key: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's bin, and each bin's key and count. Keys are hashed if `size` is too large."""
    if size > max(min(_DENSE_CELLS, 20 * len(key)), 1000):
        bins, keys = pd.factorize(key)
        return bins, keys, np.bincount(bins)
    return key, np.arange(size), np.bincount(key, minlength=size)


class _Search:
    """Depth first over sets of attributes. Group 0 and code 0 hold what is not frequent."""

    def __init__(self, baskets: Baskets, min_rows: int, max_items: float, budget: int) -> None:
        self.baskets, self.min_rows, self.max_items = baskets, min_rows, max_items
        self.budget = budget
        self.counts: Counts = {}
        self.items: dict[str, list[Item]] = {}
        self.service_sets: list[Itemset] = []

    def spend(self, itemsets: int, length: int) -> None:
        self.budget -= itemsets * (2**length - 2)
        if self.budget < 0:
            raise TooManyItemsets

    def frequent_codes(self, name: str) -> np.ndarray:
        codes = codes_of(self.baskets.log, name)
        width = len(self.baskets.log[name].cat.categories)
        frequent = np.flatnonzero(np.bincount(codes[codes >= 0], minlength=width) >= self.min_rows)
        self.items[name] = [(name, code) for code in frequent.tolist()]
        dense = np.zeros(width + 1, np.min_scalar_type(len(frequent)))
        dense[frequent] = np.arange(1, len(frequent) + 1)
        return dense[codes]

    def find_service_sets(self, cell: np.ndarray) -> None:
        """The frequent sets of services, shortest first, and the cells that hold each."""
        by_cell = self.baskets.cells.tocsr()
        rows = np.bincount(cell, minlength=by_cell.shape[0])
        level: list[tuple[tuple[int, ...], np.ndarray]] = [((), np.flatnonzero(rows))]
        holders, budget = [], self.budget
        while level and len(level[0][0]) < self.max_items:
            longer = []
            for chosen, cells in level:
                among = by_cell[cells].tocsc()
                frequent = np.flatnonzero(rows[cells] @ among >= self.min_rows)
                frequent = frequent[frequent > max(chosen, default=-1)]
                self.spend(len(frequent), len(chosen) + 1)
                for service in frequent.tolist():
                    within = among.indices[among.indptr[service] : among.indptr[service + 1]]
                    longer.append(((*chosen, service), cells[within]))
            self.service_sets += [frozenset(("service", s) for s in c) for c, _ in longer]
            holders += [cells for _, cells in longer]
            level = longer
        self.budget = budget  # they are charged for when they are counted
        starts = np.cumsum([0, *map(len, holders)])
        cells = np.concatenate([np.empty(0, int), *holders])
        self.holds = sparse.csc_array(
            (np.ones(len(cells), np.int64), cells, starts), (by_cell.shape[0], len(holders))
        )
        self.lengths = np.array([len(chosen) for chosen in self.service_sets], int)

    def add_services(
        self, prefixes: list[Itemset], group: np.ndarray, cell: np.ndarray, low: np.ndarray
    ) -> None:
        width, length = self.holds.shape[0], len(prefixes[1])
        holds = self.holds[:, : np.count_nonzero(self.lengths + length <= self.max_items)]
        bins, keys, rows = _count_keys(group * width + cell, len(prefixes) * width)
        used = np.flatnonzero((rows > 0) & (keys >= width))
        place, shape = np.divmod(keys[used], width), (len(prefixes), width)
        whole = (sparse.csr_array((rows[used], place), shape) @ holds).tocoo()
        frequent = whole.data >= self.min_rows
        if not frequent.any():
            return
        prefix, chosen, total = whole.row[frequent], whole.col[frequent], whole.data[frequent]
        for size, itemsets in enumerate(np.bincount(self.lengths[chosen]).tolist()):
            self.spend(itemsets, length + size)
        unmined = np.bincount(bins[low], minlength=len(rows))[used]
        mined = total - (sparse.csr_array((unmined, place), shape) @ holds)[prefix, chosen]
        for p, c, *counts in np.column_stack([prefix, chosen, total, mined]).tolist():
            self.counts[prefixes[p] | self.service_sets[c]] = (counts[0], counts[1])

    def extend(
        self,
        prefixes: list[Itemset],
        group: np.ndarray,
        columns: dict[str, np.ndarray],
        is_low: np.ndarray,
    ) -> None:
        """Count the itemsets that add later columns to `prefixes[group]`."""
        length, low = len(prefixes[1]) + 1, np.flatnonzero(is_low)
        if self.service_sets:
            self.add_services(prefixes, group, columns["service"], low)
        later = dict(columns)
        for name in [name for name in columns if name != "service"]:
            items, width = self.items[name], len(self.items[name]) + 1
            key = group * width
            key += later.pop(name)
            bins, keys, rows = _count_keys(key, len(prefixes) * width)
            found = np.flatnonzero(rows >= self.min_rows)
            found = found[(keys[found] >= width) & (keys[found] % width > 0)]
            if not len(found):
                continue
            self.spend(len(found), length)
            mined = rows[found] - np.bincount(bins[low], minlength=len(rows))[found]
            longer = [prefixes[k // width] | {items[k % width - 1]} for k in keys[found].tolist()]
            counts = zip(rows[found].tolist(), mined.tolist(), strict=True)
            self.counts.update(zip(longer, counts, strict=True))
            twin = {"hour": "hours", "hours": "hour"}.get(name)
            onward = {other: codes for other, codes in later.items() if other != twin}
            if length < self.max_items and onward:
                number = np.zeros(len(rows), np.int64)
                number[found] = np.arange(1, len(found) + 1)
                inner, inner_low = number[bins], is_low
                del key, bins
                if rows[found].sum() < 0.7 * len(inner):
                    alive = np.flatnonzero(inner)
                    inner, inner_low = inner[alive], is_low[alive]
                    onward = {other: codes[alive] for other, codes in onward.items()}
                self.extend([frozenset(), *longer], inner, onward, inner_low)


def count_itemsets(
    baskets: Baskets, min_rows: int, max_items: int | None, budget: int = MAX_CANDIDATES
) -> Counts:
    """Count every itemset in `min_rows` rows of the whole log, and the empty one.

    Raises:
        TooManyItemsets: As soon as they would make more than `budget` candidate rules.
    """
    search = _Search(baskets, min_rows, max_items or math.inf, budget)
    columns = {n: search.frequent_codes(n) for n in baskets.attributes if n != "service"}
    # The columns that thin the rows most go first.
    order = sorted(columns, key=lambda n: np.count_nonzero(columns[n]) / (len(search.items[n]) + 1))
    columns = {name: columns[name] for name in order if search.items[name]}
    if "service" in baskets.attributes:
        cell = codes_of(baskets.log, "service").astype(np.int32) % baskets.cells.shape[0]
        search.find_service_sets(cell)
        columns["service"] = cell
    everything = np.ones(len(baskets.log), np.int64)
    search.extend([frozenset(), frozenset()], everything, columns, ~baskets.mined)
    return {frozenset(): (len(baskets.log), int(baskets.mined.sum()))} | search.counts


def sides(rules: pd.DataFrame) -> list[Rule]:
    """Return each rule's condition and outcome."""
    return list(zip(rules["antecedents"].to_numpy(), rules["consequents"].to_numpy(), strict=True))


def find_rules(counts: Counts, support: float, confidence: float, *, mined: bool) -> pd.DataFrame:
    """Form mlxtend's rules, in the mined rows or in the whole log."""
    total = counts[frozenset()][mined]
    needed = rows_needed(support, total)
    shares = {
        items: n[mined] / total for items, n in counts.items() if items and n[mined] >= needed
    }
    measures = ["support", "confidence", "consequent support", "lift"]
    rules = pd.DataFrame(columns=["antecedents", "consequents", *measures])
    if shares:
        itemsets = pd.DataFrame({"support": list(shares.values()), "itemsets": list(shares)})
        rules = association_rules(
            itemsets, min_threshold=confidence - 1e-12, return_metrics=measures
        )
    rules = rules.astype(dict.fromkeys(measures, float))
    rules["rows"] = (rules["support"] * total).round().astype(int)
    return rules.rename(columns={"consequent support": "base_rate"})
