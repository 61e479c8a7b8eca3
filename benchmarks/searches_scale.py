"""Time and memory of reading and fitting simulated search logs of two and twenty million rows.

python benchmarks/searches_scale.py [MILLIONS ...]
"""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from large_log import AS_OF, write_log

from stayrank.config import load_settings
from stayrank.lake import Lake
from stayrank.releases.models import load_model
from stayrank.tasks.markets import write_markets
from stayrank.tasks.searches import fit_choice_model, list_shown_hotels
from stayrank.tasks.sources import SOURCE_STAGES


def run_step(step: str, config: str) -> None:
    """Run one step, in a process of its own so that the peak is the step's."""
    settings, start, found = load_settings(config), time.process_time(), ""
    if step == "read":
        SOURCE_STAGES["searches"].fn(settings)
        list_shown_hotels.fn(settings)
        write_markets.fn(settings)
    else:
        model = load_model(Lake(settings.lake), fit_choice_model.fn(settings, AS_OF).key)
        found = f", price weight {model.price_coefficient:.3f}"
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"  {step}: {time.process_time() - start:.0f} CPU s, {peak:.2f} GB{found}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] in (["read"], ["fit"]):
        run_step(*sys.argv[1:])
        sys.exit()
    for millions in map(int, sys.argv[1:] or (2, 20)):
        with TemporaryDirectory() as folder:
            write_log(Path(folder), millions)
            print(f"{millions} million rows", flush=True)
            for step in ("read", "fit"):
                subprocess.run(
                    [sys.executable, __file__, step, f"{folder}/stayrank.toml"], check=True
                )
