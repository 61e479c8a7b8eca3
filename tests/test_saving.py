import resource
import stat

import pandas as pd
import pytest

from stayrank.errors import SettingsError
from stayrank.export import export


def test_an_export_that_runs_out_of_room_leaves_the_old_file(tmp_path):
    path, limits = tmp_path / "out.csv", resource.getrlimit(resource.RLIMIT_FSIZE)
    path.write_text("old")
    frame = pd.DataFrame({"n": range(20_000)})
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_480, limits[1]))
    try:
        with pytest.raises(SettingsError, match="Cannot write"):
            export(frame, path, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_replaced_file_keeps_its_links_and_permissions(tmp_path):
    path, link = tmp_path / "out.csv", tmp_path / "link.csv"
    path.touch(0o600)
    link.symlink_to(path)
    export(pd.DataFrame({"n": [1]}), link, overwrite=True)
    assert pd.read_csv(path)["n"].tolist() == [1]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
