"""What a load balancer needs of the service."""

import json
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
import pandas as pd
from servers import process, wait_until
from support import needs

from stayrank.service import refusals
from stayrank.service.server import LOOPBACK

WRK = """
wrk.method, wrk.body = "POST", io.open("body.json"):read("*a")
function done(total)
  print("RESULT", total.requests, total.errors.read, total.errors.status, total.errors.timeout)
end
"""


def test_health_answers_head_and_every_route_answers_with_or_without_the_prefix(
    project, serving, search
):
    with serving(project.lake, prefix="/ranker") as client:
        for prefix in ("", "/ranker"):
            assert client.head(f"{prefix}/healthz").status_code == 200
            assert client.post(f"{prefix}/v1/rank", json=search).status_code == 200
            page = client.get(f"{prefix}/docs").text
            links = re.findall(r"""["'](/[^"']+\.(?:js|css|json))["']""", page)
            assert len(links) == 3
            for link in links:
                assert link.startswith("/ranker/")
                assert client.head(link).is_success
                assert client.head(link.removeprefix("/ranker")).is_success


def test_a_stalled_upload_times_out(client, monkeypatch):
    monkeypatch.setattr(refusals, "UPLOAD_SECONDS", 0.1)
    with socket.create_connection((LOOPBACK, client.base_url.port), timeout=30) as line:
        line.sendall(b"POST /v1/rank HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n{")
        assert line.makefile("rb").read().startswith(b"HTTP/1.1 408")


@contextmanager
def command(folder, *options):
    run = [sys.executable, "-m", "stayrank", "serve", "--port", 0, *options]
    with process(*run, cwd=folder, stderr=subprocess.PIPE, text=True) as child:
        found = (re.search(r"Serving on (http://127\.0\.0\.1:\d+)", line) for line in child.stderr)
        with httpx.Client(
            base_url=next(filter(None, found))[1], trust_env=False, timeout=60
        ) as client:
            wait_until(lambda: client.get("/healthz").is_success, "a model")
            yield child, client


def test_sigterm_under_load_turns_unready_and_loses_no_accepted_request(project, search, tmp_path):
    wrk = needs(shutil.which("wrk"), "wrk")
    (tmp_path / "post.lua").write_text(WRK)
    (tmp_path / "body.json").write_text(json.dumps(search | {"offers": search["offers"][:5]}))
    with command(project.folder, "--drain", 2, "--log", tmp_path / "log") as (child, client):
        load = [
            wrk,
            "-t1",
            "-c16",
            "-d120s",
            "--timeout",
            "60s",
            "-s",
            "post.lua",
            f"{client.base_url}/v1/rank",
        ]
        with process(*load, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as loading:
            wait_until(lambda: 'status="200"' in client.get("/metrics").text, "load")
            child.terminate()
            while (health := client.get("/healthz")).is_success:
                time.sleep(0.02)
            assert (health.status_code, health.json()["status"]) == (503, "draining")
            assert client.post("/v1/rank", json=search).headers["connection"] == "close"
            assert child.wait(60) == 0
            loading.send_signal(signal.SIGINT)
            answered, *failures = map(
                int, re.search("RESULT(.*)", loading.stdout.read())[1].split()
            )
    assert answered > 16
    assert failures == [0, 0, 0]
    assert pd.read_parquet(tmp_path / "log")["search_id"].nunique() == answered + 1
