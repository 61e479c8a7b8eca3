"""What the command line shows of its commands, and of a run."""

import logging
import re
import sys

from support import stayrank

from stayrank.cli import terminal
from stayrank.cli.groups import GROUPS
from stayrank.flows.summary import describe, summarise
from stayrank.outcome import Outcome
from stayrank.progress import PROGRESS


def test_help_lists_every_command_in_a_group_and_the_main_five_first(tmp_path):
    listing = stayrank("--help", cwd=tmp_path).stdout.partition("Start here:")[2]
    commands = re.findall(r"^  ([a-z-]+) ", listing, re.MULTILINE)
    assert commands[:5] == ["demo", "init", "run", "rank", "serve"]
    assert commands == [name for names in GROUPS.values() for name in names]
    assert "..." not in listing


def test_a_summary_leaves_out_details_and_nothing_else():
    fit = {"notes": ["Price is assumed.", "It took 9 steps."], "details": ["It took 9 steps."]}
    outcomes = [
        Outcome("read bookings", rows_in=2000, rejected=1200),
        Outcome("fit Monday", **fit),
        Outcome("fit Tuesday", "unchanged", **fit),
        Outcome("release", "held", notes=["Accept it."]),
        Outcome("learn motives", "failed", notes=["No file."]),
    ]
    assert summarise(outcomes).splitlines() == [
        "- release: held.",
        "- learn motives: failed.",
        "- read bookings: rejected 1,200 rows.",
        "- fit Monday: Price is assumed.",
        "Stages: 1 failed, 1 held, 2 done, 1 unchanged.",
    ]
    assert "It took 9 steps." in describe(outcomes[1])


def test_progress_is_thinned_in_a_file_overwritten_in_a_terminal_and_whole_on_request(
    capsys, monkeypatch
):
    def written(is_verbose=False):
        handler = terminal.TerminalHandler()
        handler.is_verbose = is_verbose
        for level, text in [(PROGRESS, "one\n  note"), (PROGRESS, "two"), (logging.INFO, "end")]:
            handler.emit(logging.makeLogRecord({"levelno": level, "msg": text}))
        return capsys.readouterr().err

    assert written() == "one\nend\n"
    assert written(is_verbose=True) == "one\n  note\ntwo\nend\n"
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert written().split(terminal.CLEAR_LINE) == ["", "one", "two", "end\n"]
