"""Settings of the reviews branch."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from stayrank.config.section import Location, Section, Source

MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"


class ReviewTable(Source):
    best_rating: float = Field(5, gt=0, description="The top of the file's rating scale.")
    worst_rating: float | None = Field(
        None,
        description="The bottom of that scale, which then counts as 1 of 5. Unset, ratings are "
        "scaled in proportion and 0 means no rating.",
    )

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if self.worst_rating is not None and self.worst_rating >= self.best_rating:
            raise ValueError("set worst_rating below best_rating")
        return self


class SavedPages(Section):
    path: Location = Field(
        description="A folder with `<hotel_id>.html` files, or with a `<hotel_id>` folder of "
        "pages for each hotel."
    )


class ReviewSources(Section):
    """Its entries under `[sources]`."""

    reviews: ReviewTable | None = Field(None, description="A table of reviews.")
    pages: SavedPages | None = Field(None, description="Saved pages of hotels and their reviews.")


class ReviewSettings(Section):
    """The `[reviews]` table."""

    url_template: str | None = Field(
        None,
        description="The page of each hotel that has no `url` of its own, such as "
        "`https://example.org/hotels/{hotel_id}`.",
    )
    crawl: bool | None = Field(
        None,
        description="True fetches each hotel's `url`. Unset, only the host of `url_template` is "
        "asked, if there is one. False fetches nothing. Reviews fetched earlier are always used.",
    )
    extra_hosts: list[str] = Field(
        [], description="Hosts that links and redirects may lead to, besides the hotels' own."
    )
    profiles: Location | None = Field(
        None, description="A file, folder or glob of your own site profiles."
    )
    contact: str = Field(
        "",
        pattern=r"^[ -~]{0,200}$",
        description="An e-mail address or URL for the user agent, so that sites can reach you.",
    )
    delay_seconds: float = Field(
        1.0, ge=0, description="Between requests to one host. A longer crawl delay is obeyed."
    )
    timeout_seconds: float = Field(30.0, gt=0, description="For one whole request.")
    retries: int = Field(
        3, ge=0, le=10, description="After a timeout, a lost connection, or HTTP 429 or 5xx."
    )
    max_page_megabytes: float = Field(
        10.0, gt=0, description="Larger pages are refused, whether as sent or decompressed."
    )
    max_pages: int = Field(50, ge=1, description="How far a hotel's list of reviews is followed.")
    max_crawl_minutes: float = Field(
        10.0,
        gt=0,
        description="The crawl then stops, the ranking goes on, and the next run resumes.",
    )
    keep_pages_days: float = Field(
        30.0,
        ge=0,
        le=36_500,
        description="Fetched pages name their reviewers, and are deleted after this. Reviews stay.",
    )
    multilingual: bool = Field(
        False,
        description="Also read opinions in languages other than English. It needs the "
        "`multilingual` extra, and downloads `multilingual_model` once.",
    )
    multilingual_model: str = Field(
        MULTILINGUAL_MODEL, description="A sentence encoder: a name on the model hub, or a folder."
    )
    subjectivity: Literal["opinion", "review-likeness"] = Field(
        "opinion",
        description="What `subjectivity` measures. `review-likeness` is the paper's classifier, "
        "which tells your reviews from your hotels' descriptions.",
    )
    quote_in_report: bool = Field(
        False, description="Let the report quote reviews. Their text may name people."
    )

    @property
    def max_page_bytes(self) -> int:
        return int(self.max_page_megabytes * 1024**2)

    @field_validator("url_template")
    @classmethod
    def _names_the_hotel(cls, template: str | None) -> str | None:
        if template is None:
            return None
        if not template.lower().startswith(("http://", "https://")):
            raise ValueError("start it with http:// or https://")
        if "{hotel_id}" not in template.split("/", 3)[-1] or "{" in template.split("/")[2]:
            raise ValueError("put {hotel_id} where each hotel's id goes, after the host")
        return template
