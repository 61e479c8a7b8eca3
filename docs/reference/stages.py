"""The page that draws the stages, and shows how one is declared."""

import inspect
import re
from functools import cache

from docs.reference.markdown import page
from stayrank.tasks.location import label_hotels
from stayrank.tasks.stage import Stage, all_stages

OPENING = """
Each box is a stage, and each arrow a table that one writes and another reads. Arrows that others
imply are left out. So are the stages that prune the lake and write the report.
"""
UNDRAWN = ("expire pages", "thin out history", "write report")


def _plain(stage: Stage) -> str:
    return re.sub(r" (as of )?{.*", "", stage.title)


def _diagram() -> str:
    stages = [stage for stage in all_stages() if _plain(stage) not in UNDRAWN]
    parents = {stage: {*filter(stage.follows, stages)} for stage in stages}

    @cache
    def ancestors(stage: Stage) -> frozenset[Stage]:
        return frozenset().union(*({parent} | ancestors(parent) for parent in parents[stage]))

    lines = ["```mermaid", "flowchart LR"]
    lines += [f"  s{n}[{_plain(stage)}]" for n, stage in enumerate(stages)]
    for n, stage in enumerate(stages):
        implied = frozenset().union(*map(ancestors, parents[stage]))
        for m, earlier in enumerate(stages):
            if earlier in parents[stage] - implied:
                shared = sorted({d.name for d in stage.reads} & {d.name for d in earlier.writes})
                lines.append(f"  s{m} -->|{', '.join(shared)}| s{n}")
    return "\n".join([*lines, "```"])


def stages_page() -> str:
    example = f"```python\n{inspect.getsource(label_hotels.function)}```"
    return page("Stages", "tasks/", [OPENING, _diagram(), "## A declaration", example])
