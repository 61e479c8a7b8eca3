"""Geotags from a GeoNames dump."""

import csv
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import pandas as pd

from stayrank.config import Source
from stayrank.errors import InputError
from stayrank.geo.tags import MIN_TOWN_POPULATION, Geotags, mark_coverage

REACH_METRES = 2_000
_FIELDS = {4: "latitude", 5: "longitude", 7: "code", 14: "population"}
_CODES = {
    "beach": "BCH BCHS",
    "downtown": "CTRB PPLC PPLA",
    "lake_or_river": "LK LKS LKN LKO LKC RSV LGN STM STMS STMC STMM CNL CNLN",
    "public_transport": "MTRO RSTN RSTP BUSTN TRANT FYT",
}
_KINDS = {code: kind for kind, codes in _CODES.items() for code in codes.split()}
_TOWNS = ("PPL", "PPLA2", "PPLA3", "PPLA4", "PPLG")


def _open(path: Path) -> IO[bytes]:
    if path.suffix.lower() != ".zip":
        return path.open("rb")
    with zipfile.ZipFile(path) as archive:  # GeoNames packs a readme beside the dump
        dump = max(archive.infolist(), key=lambda m: (m.filename != "readme.txt", m.file_size))
        return archive.open(dump)


def _chunks(path: Path) -> Iterator[pd.DataFrame]:
    with _open(path) as file:
        yield from pd.read_csv(
            file,
            sep="\t",
            names=range(19),
            usecols=list(_FIELDS),
            index_col=False,
            dtype="str",
            quoting=csv.QUOTE_NONE,
            encoding="latin-1",  # the fields read are ASCII
            skip_blank_lines=False,
            chunksize=200_000,
        )


def read_geonames(path: Path) -> Geotags:
    """Read a dump's tags. It speaks only for the kinds that it has, as some hold only towns."""
    refusal = InputError(
        "The file is not a whole GeoNames dump: 19 columns between tabs, without a header.",
        "Download it again and leave it as it is, or take it out of sources.geonames.",
        path,
    )
    parts, bad_rows, total = [], [], 0
    try:
        for chunk in _chunks(path):
            rows = chunk.rename(columns=_FIELDS).dropna(how="all")
            numbers = rows.drop(columns="code").apply(pd.to_numeric, errors="coerce").astype(float)
            is_good = (numbers["latitude"].abs() <= 90) & (numbers["longitude"].abs() <= 180)
            is_town = rows["code"].isin(_TOWNS) & (numbers["population"] >= MIN_TOWN_POPULATION)
            kind = rows["code"].map(_KINDS).astype("str").mask(is_town, "downtown")
            points = numbers.loc[is_good, ["longitude", "latitude"]]
            parts += [points.assign(kind=kind[is_good]).dropna(), mark_coverage(points.to_numpy())]
            bad_rows += list(rows.index[~is_good] + 1)
            total += len(rows)
    except (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error):
        raise refusal from None
    allowed = max(Source(path=str(path)).max_rejected_share * total, 1)
    if total == len(bad_rows) or len(bad_rows) > allowed:
        raise refusal
    tags = pd.concat(parts, ignore_index=True)
    rejects = pd.DataFrame({"file": str(path), "row": bad_rows, "reason": "bad coordinates"})
    return Geotags(tags, sorted({*tags["kind"]} & {*_CODES}), REACH_METRES, rejects=rejects)
