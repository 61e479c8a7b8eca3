"""The tutorial, followed as written."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
from servers import process, wait_until
from support import ROOT

from stayrank.flows.hosting.server import free_port
from stayrank.lake import Lake
from stayrank.schemas.evaluation import EXPERIMENT_ARMS


def add_settings(config, block):
    """Put the lines under their heading, or at the end if the file has no such heading."""
    text, heading = config.read_text(), block.partition("\n")[0] + "\n"
    config.write_text(text.replace(heading, block, 1) if f"\n{heading}" in text else text + block)


def without_figures(text):
    """Drop what may change with the model: numbers, and the verdicts that follow from them."""
    return re.sub(r"(not yet.*|[\W\d])+", " ", text).strip()


@pytest.mark.slow
def test_the_tutorial_leads_from_a_raw_log_to_a_live_endpoint_and_a_test(tmp_path, prefect_server):
    port, printed = free_port(), ""
    page = (ROOT / "docs" / "tutorial.md").read_text("utf-8").replace("8000", str(port))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    shell = {"cwd": tmp_path, "env": os.environ | {"PATH": path, "no_proxy": "127.0.0.1"}}
    with ExitStack() as stack:
        for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
            if language == "toml":
                add_settings(tmp_path / "stayrank.toml", block)
            elif block.startswith("stayrank serve"):
                stack.enter_context(process(*block.split(), port=port, **shell))
                health = f"http://127.0.0.1:{port}/healthz"
                wait_until(lambda url=health: httpx.get(url).is_success, "the service")
            elif language == "sh":
                done = subprocess.run(["sh", "-ec", block], capture_output=True, text=True, **shell)
                printed = done.stderr + done.stdout
                print(block, printed, sep="")
                assert done.returncode == 0
                if block.startswith("curl"):
                    answer = json.loads(done.stdout)
            elif language == "text":  # what the commands above it print
                for line in block.splitlines():
                    assert without_figures(line) in without_figures(printed)
    assert answer["variant"] == "value"
    assert [hotel["hotel_id"] for hotel in answer["hotels"]] == ["00057", "00004", "00018"]
    arms = Lake(tmp_path / "data_lake").read(EXPERIMENT_ARMS).set_index("variant")
    assert arms.loc["value", "bookings"] > arms.loc["control", "bookings"]
