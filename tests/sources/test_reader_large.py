from pathlib import Path

import pandas as pd
import pytest

from stayrank.errors import InputError
from stayrank.sources import sheets

ROWS = ['1, x ,"a,b"', "", ',"say ""hi""",', '2,"two\r\nlines",NA', ",,"]


def load(tmp_path, monkeypatch, rows, large_bytes):
    path = Path(tmp_path, "log.csv")
    path.write_bytes("\r\n".join(['\ufeff"a",b,c', *rows]).encode())
    monkeypatch.setattr(sheets, "LARGE_BYTES", large_bytes)
    return sheets.load_sheets(path, ["a", "b"], None)[0]


@pytest.mark.parametrize("extra", [[], ["1,2"], ["1,2,3,4"], ['1, "x,y",3']])
def test_a_large_file_reads_as_a_small_one_does(tmp_path, monkeypatch, extra):
    large, small = (load(tmp_path, monkeypatch, ROWS + extra, size) for size in (0, 10**9))
    pd.testing.assert_frame_equal(large.cells, small.cells)
    assert (large.header, large.malformed) == (small.header, small.malformed)


def test_an_unclosed_quote_in_a_large_file_swallows_no_rows(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="unclosed quote"):
        load(tmp_path, monkeypatch, ['1,2,"open', "4,5,6"], 0)
