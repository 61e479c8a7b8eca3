"""Commands from a read-only install, for a user who has no home."""

import os
import shutil
import subprocess
import sys

import pytest
from projects import Project
from support import ROOT, needs

pytestmark = pytest.mark.slow


def test_commands_need_no_home_and_leave_nothing_in_the_temporary_folder(tmp_path):
    install, folder, temporary = (tmp_path / name for name in ("install", "project", "tmp"))
    shutil.copytree(
        ROOT / "stayrank", install / "stayrank", ignore=shutil.ignore_patterns("__pycache__")
    )
    folder.mkdir()
    temporary.mkdir()
    Project(folder, cities=1, hotels=12)
    environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(install), "TMPDIR": str(temporary)}
    environment["HOME"] = str(install / "nonexistent")
    as_user = []
    if os.geteuid() == 0:  # root writes everywhere, unless it gives that up
        as_user = [needs(shutil.which("setpriv"), "setpriv"), "--bounding-set=-dac_override"]
    subprocess.run(["chmod", "-R", "a-w", install], check=True)
    try:
        for command in (["check"], ["run"], ["status"], ["report"], ["rank", "Port Alder"]):
            run = [*as_user, sys.executable, "-m", "stayrank", *command]
            done = subprocess.run(run, cwd=folder, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            assert "Traceback" not in done.stderr
    finally:
        subprocess.run(["chmod", "-R", "u+w", install], check=True)
    assert not [*install.rglob("__pycache__"), *temporary.iterdir()]
