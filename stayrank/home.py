"""A place for libraries' own files, for a user who has no home, as in many containers."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

# numba falls back on the first for its compiled code, where it cannot write beside the source.
_FOLDERS = {"XDG_CACHE_HOME": "cache", "MPLCONFIGDIR": "matplotlib", "PREFECT_HOME": "prefect"}


def provide_home() -> None:
    """Give the libraries a private folder for as long as this process runs, if home is read-only.

    Call it before they are imported. A folder that the user has set stays.
    """
    unset = [variable for variable in _FOLDERS if not os.environ.get(variable)]
    home = os.path.expanduser("~")  # noqa: PTH111 (Path raises where there is none)
    if not unset or os.access(home, os.W_OK):
        return
    try:
        folder = tempfile.mkdtemp(prefix="stayrank-")
    except OSError:  # the service needs none, and may have nowhere at all to write
        return
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for variable in unset:
        os.environ[variable] = str(Path(folder, _FOLDERS[variable]))
