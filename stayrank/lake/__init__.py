"""The lake: plain Parquet tables, replaced one partition at a time."""

from stayrank.lake.code import code_digest
from stayrank.lake.fingerprints import digest_files, fingerprint
from stayrank.lake.tables import FORMAT_VERSION, Footer, Lake

__all__ = ["FORMAT_VERSION", "Footer", "Lake", "code_digest", "digest_files", "fingerprint"]
