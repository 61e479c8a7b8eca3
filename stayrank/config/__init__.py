"""The settings file, `stayrank.toml`."""

import tomllib
from pathlib import Path

from pydantic import Field, ValidationError, field_validator

from stayrank.config.demand import DemandSettings
from stayrank.config.location import LocationSettings
from stayrank.config.operations import CheckSettings, OperationSettings, ScheduleSettings
from stayrank.config.patterns import PatternSettings
from stayrank.config.ranking import RankingSettings, Variant
from stayrank.config.reviews import ReviewSettings
from stayrank.config.searches import SearchSettings
from stayrank.config.section import Location, Section, Source
from stayrank.config.sources import MarketSettings, Sources, attribute_name
from stayrank.config.surveys import SurveySettings
from stayrank.errors import SettingsError

__all__ = ["DEFAULT_FILE", "Settings", "Source", "load_settings"]

DEFAULT_FILE = Path("stayrank.toml")


class Settings(Section):
    lake: Location = Field(
        "data_lake", validate_default=True, description="A folder, or `s3://bucket/prefix`."
    )
    simulated: bool = Field(False, description="Marks every result as from simulated data.")
    sources: Sources = Sources()
    labels: dict[str, str] = Field(
        {}, description='`attribute = "Its words"`: what reasons and reports call an attribute.'
    )
    markets: MarketSettings = MarketSettings()
    demand: DemandSettings = DemandSettings()
    searches: SearchSettings = SearchSettings()
    ranking: RankingSettings = RankingSettings()
    variants: dict[str, Variant] = Field(
        {}, description="`[variants.NAME]`: the arms of a test that the service runs."
    )
    reviews: ReviewSettings = ReviewSettings()
    location: LocationSettings = LocationSettings()
    surveys: SurveySettings = SurveySettings()
    patterns: PatternSettings = PatternSettings()
    checks: CheckSettings = CheckSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    operations: OperationSettings = OperationSettings()

    @field_validator("variants")
    @classmethod
    def _shares_sum_to_one(cls, variants: dict[str, Variant]) -> dict[str, Variant]:
        total = sum(variant.share for variant in variants.values())
        if variants and not 0.985 < total < 1.015:  # three arms may have 0.33 each
            raise ValueError(
                f"the shares sum to {total:g}; make them sum to 1, so that every visitor has an arm"
            )
        return variants

    @field_validator("labels")
    @classmethod
    def _by_stored_name(cls, labels: dict[str, str]) -> dict[str, str]:
        return {attribute_name(header): label.strip() for header, label in labels.items()}


def load_settings(file: str | Path = DEFAULT_FILE) -> Settings:
    """Read a settings file, making its paths absolute."""
    path = Path(file).expanduser().absolute()
    try:
        given = tomllib.loads(path.read_text("utf-8-sig"))
        return Settings.model_validate(given, context={"folder": path.parent})
    except OSError as error:
        raise SettingsError(
            f"Cannot read {path}: {error.strerror}. Run `stayrank init`, or pass --config FILE."
        ) from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise SettingsError(
            f"{path} is not TOML in UTF-8: {error}. Put text in quotes, and Windows paths in "
            "single quotes."
        ) from None
    except ValidationError as error:
        raise SettingsError(f"Fix {path}: {describe(error)}") from None


def describe(error: ValidationError) -> str:
    """Each wrong setting with its key, on one line."""
    return "; ".join(
        f"{'.'.join(map(str, problem['loc'])) or 'top level'}: "
        f"{problem['msg'].removeprefix('Value error, ')}"
        for problem in error.errors()
    )
