"""Settings of the surveys branch."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from stayrank.config.section import Location, Section, Source


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


Answer = Annotated[str, BeforeValidator(_as_text)]
Sampler = Literal["neighbours", "marginal", "uniform"]


class CodebookEntry(Section):
    """What one column means. It overrides whatever would be recognised."""

    kind: Literal["ordered", "nominal", "number", "multiple", "ignore"] | None = Field(
        None, description="Ordered if `answers` are given, and otherwise recognised."
    )
    label: str = Field("", description="The question's name in rules, in place of its header.")
    answers: list[Answer] = Field([], description="Every answer, lowest first.")
    codes: dict[str, Answer] = Field({}, description='What codes stand for: `{1 = "Male"}`.')
    missing: list[Answer] = Field([], description="What stands for no answer in this column.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(set(self.answers)) < len(self.answers):
            raise ValueError("an answer is listed twice; list each once")
        for answer in set(self.codes.values()) - set(self.answers) if self.answers else ():
            raise ValueError(f"codes has {answer!r}; add it to answers")
        return self


class SurveySource(Section):
    """A survey with a row for each respondent: CSV, a workbook, SPSS `.sav` or ARFF."""

    path: Location = Field(description="A file, or a folder or glob of one survey's files.")
    target: str = Field(description="The column that holds the motive.")
    missing: list[Answer] = Field([], description="What stands for no answer in any column.")
    ignore: list[str] = Field([], description="Columns to leave out. `*` matches any text.")
    keep: list[str] = Field([], description="Columns to use though they would be set aside.")
    weight: str | None = Field(None, description="The column of survey weights.")
    describe: list[str] = Field([], description="Columns to average in each segment: spend, say.")
    min_respondents: int = Field(
        3, ge=1, description="An answer that fewer people gave is never stored or shown."
    )
    questionnaire: Literal["paper"] | None = Field(
        None, description="`paper` applies the built-in codebook of the paper's 14 questions."
    )
    codebook: dict[str, CodebookEntry] = Field({}, description="An entry for any column.")
    decimal: Literal[".", ","] | None = Source.model_fields["decimal"]  # type: ignore[assignment]
    encoding: str | None = Source.model_fields["encoding"]  # type: ignore[assignment]
    max_rejected_share: float = Source.model_fields["max_rejected_share"]  # type: ignore[assignment]

    @model_validator(mode="after")
    def _known_encoding(self) -> Self:
        Source(path=self.path, encoding=self.encoding)
        return self


class SurveySources(Section):
    """Its entries under `[sources]`."""

    surveys: SurveySource | None = Field(None, description="A survey to learn motives from.")


class SurveySettings(Section):
    """The `[surveys]` table."""

    max_rules: int | None = Field(
        None,
        ge=0,
        le=100,
        description="Besides the default. By default as many as plain C4.5 rules need. 0 selects "
        "them as the paper does.",
    )
    sampler: Sampler = Field(
        "neighbours", description="How virtual respondents are drawn. The paper's is `uniform`."
    )
    virtual_rows: int = Field(4000, ge=0, le=50_000, description="Virtual respondents to draw.")
    networks: int = Field(10, ge=1, le=100, description="Networks in the ensemble.")
    folds: int = Field(10, ge=2, le=100, description="Folds of the cross-validation.")
    repeats: int = Field(1, ge=1, le=100, description="Times to repeat the cross-validation.")
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds the folds, networks and sampler.")
