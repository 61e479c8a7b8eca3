"""What the next run would redo, found from the stages' declarations without running them."""

from contextlib import suppress

from stayrank.config import Settings
from stayrank.errors import InputError
from stayrank.lake import Lake
from stayrank.releases.status import MarketJudge
from stayrank.tasks.sources import SOURCE_STAGES
from stayrank.tasks.stage import all_stages


def market_status(settings: Settings) -> MarketJudge:
    """Judge each market against the sources as they are now."""
    stages = SOURCE_STAGES.items()
    return MarketJudge(
        Lake(settings.lake), settings, lambda: [name for name, s in stages if s.is_stale(settings)]
    )


def stale_stages(settings: Settings) -> list[str]:
    """List the stages, of those that take no date, whose inputs, settings or code have changed."""
    stale = []
    for stage in [s for s in all_stages() if not (s.every_run or s.parameters.parameters)]:
        with suppress(InputError):  # a run would fail there, and say why
            stale += [stage.title] if stage.is_stale(settings) else []
    return stale
