"""Time and memory of fitting a large simulated search log, which is handed over a day at a time.

python -m benchmarks.searches_scale [MILLIONS]
"""

import resource
import sys
import time
from itertools import chain

from benchmarks.large_log import AS_OF, log_weeks
from stayrank.config import Settings
from stayrank.searches.fit import fit_log
from stayrank.searches.log import gather


def main(millions: float) -> None:
    weeks = log_weeks(millions)
    first, start = next(weeks), time.process_time()
    days = (
        day
        for week in chain([first], weeks)
        for _, day in week.groupby(week["searched_at"].dt.normalize())
    )
    log = gather(days, AS_OF)
    gathered = time.process_time()
    fit_log(log, Settings())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(
        f"{len(log.rows):,} rows: {gathered - start:.0f} CPU s to gather, "
        f"{time.process_time() - gathered:.0f} to fit, {peak:.2f} GB"
    )


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 20)
