"""Run a command of stayrank, and print what each stage cost. Linux only.

    python benchmarks/stage_costs.py run --as-of 2025-06-04

A stage's CPU time is that of its own thread. Its memory is the most that the process held while it
ran, with what other stages held then.
"""

import atexit
import re
import resource
import time
from collections import defaultdict
from pathlib import Path
from threading import Thread

from stayrank.cli import main
from stayrank.tasks.stage import Stage

LEAST_SECONDS = 0.1
seconds, peaks = defaultdict[str, float](float), defaultdict[str, float](float)
at_work: list[str] = []
run_stage = Stage.fn


def timed(stage: Stage, *args, **given):
    name, start = re.sub(r" (as of )?{.*", "", stage.title), time.thread_time()
    at_work.append(name)
    try:
        return run_stage(stage, *args, **given)
    finally:
        at_work.remove(name)
        seconds[name] += time.thread_time() - start


def watch_memory() -> None:
    while True:
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        for name in [*at_work]:
            peaks[name] = max(peaks[name], pages * resource.getpagesize() / 1e9)
        time.sleep(0.1)


def print_costs() -> None:
    for name, spent in seconds.items():
        if spent >= LEAST_SECONDS:
            print(f"    {name:<22} {spent:7.1f} CPU s {peaks[name]:5.2f} GB")
    print(f"    {'outside stages':<22} {time.process_time() - sum(seconds.values()):7.1f} CPU s")


if __name__ == "__main__":
    Stage.fn = timed
    Thread(target=watch_memory, daemon=True).start()
    atexit.register(print_costs)
    main()
