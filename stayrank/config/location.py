"""Settings of the location branch."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, SecretStr, ValidationInfo, field_validator, model_validator

from stayrank.config.section import Location, Section, Source

VISION_MODEL = "facebook/dinov2-small"
HORIZON_METRES = 5_000
Metres = Annotated[float, Field(gt=0, le=HORIZON_METRES)]


class TileSource(Section):
    url: SecretStr | None = Field(
        None,
        description="A provider that you have rights to, as a template with `{z}`, `{x}` and `{y}` "
        "(or `{-y}`), or with `{quadkey}`. `{key}` stands for the provider's key.",
    )
    key_variable: str = Field(
        "STAYRANK_TILE_KEY", description="The environment variable that holds `{key}`."
    )
    path: Location | None = Field(
        None, description="Instead of `url`: an MBTiles file, or a folder of `z/x/y` images."
    )
    delay: float = Field(0.1, ge=0, description="Seconds between requests to the provider.")
    contact: str = Field(
        "", pattern=r"^[ -~]*$", description="Where the provider can reach you, for the user agent."
    )

    @model_validator(mode="after")
    def _one_provider(self) -> Self:
        if (self.url is None) == (self.path is None) or "://" in (self.path or ""):
            raise ValueError("give either `url`, for a provider, or `path`, for tiles on disk")
        if self.url is not None:
            template = self.url.get_secret_value()
            fields = set(re.findall(r"\{(.*?)\}", template)) - {"key"}
            is_complete = fields in ({"z", "x", "y"}, {"z", "x", "-y"}, {"quadkey"})
            if not is_complete or not re.match(r"https?://[^/{]+/", template):
                raise ValueError(
                    "`url` must start with http:// or https:// and one host, and have {z}, {x} and "
                    "{y}, or {quadkey}; its only other field may be {key}"
                )
        return self


class GeotagSource(Section):
    path: Location = Field(description="A file, a folder or a glob.")


class CrimeSource(Source):
    by: str | None = Field(
        None, description="The column of `[sources.hotels]` that the table's `area` refers to."
    )


class OpeningSurveySource(Source):
    codebook: Location | None = Field(
        None, description="Your own codebook. `stayrank codebook` prints the default one."
    )
    population: Location | None = Field(
        None, description="A table of strata and their `population`, to weight the answers to."
    )


class LocationSources(Section):
    """Its entries under `[sources]`."""

    tiles: TileSource | None = Field(None, description="Satellite tiles. There is no default.")
    osm: GeotagSource | None = Field(None, description="OpenStreetMap extracts (`.osm.pbf`).")
    geonames: GeotagSource | None = Field(None, description="GeoNames dumps (`.txt` or `.zip`).")
    votes: Source | None = Field(None, description="Crowd votes or your own labels of locations.")
    crime: CrimeSource | None = Field(None, description="Crime rates by hotel, area or city.")
    opening_survey: OpeningSurveySource | None = Field(
        None, description="Free-text answers to what matters when choosing a hotel."
    )


class NearSettings(Section):
    beach: Metres = Field(500, description="Metres within which a beach is near.")
    downtown: Metres = Field(1_500, description="Metres from the centre of a town or city.")
    lake_or_river: Metres = Field(300, description="Metres from a lake, river or canal.")
    public_transport: Metres = Field(500, description="Metres from a station or tram stop.")
    highway: Metres = Field(1_000, description="Metres from a motorway or trunk road.")
    restaurants_and_shops: Metres = Field(500, description="Metres within which they are counted.")


class LocationSettings(Section):
    """The `[location]` table."""

    zooms: tuple[Annotated[int, Field(ge=1, le=22)], ...] = Field(
        (14, 15, 16, 17), min_length=1, description="Zoom levels of the images of each hotel."
    )
    features: Literal["texture", "vision"] = Field(
        "texture", description="How images are described. `vision` needs the extra of that name."
    )
    vision_model: str = Field(
        VISION_MODEL, description="A DINOv2 model's name on the Hugging Face hub, or its folder."
    )
    vote_rule: Literal["majority", "dawid-skene"] = Field(
        "majority", description="How several votes on one hotel become a label."
    )
    near: NearSettings = NearSettings()

    @field_validator("zooms")
    @classmethod
    def _in_order(cls, zooms: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted(set(zooms)))

    @field_validator("vision_model")
    @classmethod
    def _folder_or_name(cls, model: str, info: ValidationInfo) -> str:
        folder = (info.context or {}).get("folder", Path.cwd()) / Path(model).expanduser()
        return str(folder) if folder.is_dir() else model
