"""Learning motive rules from a survey, and applying them to new respondents."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import pandas as pd
import typer

from stayrank.cli.common import ConfigOption, Format, FormatOption, app, say, show
from stayrank.cli.options import with_options
from stayrank.config import DEFAULT_FILE, load_settings
from stayrank.config.surveys import CodebookEntry, SurveySettings, SurveySource
from stayrank.errors import SettingsError
from stayrank.quoting import for_terminal
from stayrank.saving import save_file

if TYPE_CHECKING:
    from stayrank.twice_learning.analysis import Analysis

Names = list[str] | None
Encoding = Annotated[str | None, typer.Option(help="Of the file, such as cp932.")]
Decimal = Annotated[
    str | None, typer.Option(help="The decimal mark, if the file does not show it.")
]
_SHARES = ("error", "standard_error")


def _percent(shares: pd.Series, digits: int = 1) -> pd.Series:
    return shares.map(f"{{:.{digits}%}}".format, na_action="ignore")


def _print_tables(found: "Analysis") -> None:
    rules, errors = found.rules, found.errors.drop(columns=["number", "is_delivered"])
    share, low, high = (_percent(rules[n], 0) for n in ("coverage", "share_low", "share_high"))
    segments = rules[["number", "rule", "respondents"]].assign(
        share=share + " (" + low + " to " + high + ")",
        accuracy=_percent(rules["accuracy"], 0),
        lift=rules["lift"].round(1),
    )
    show(segments, Format.table, f"Rules by {found.method}: the first one met decides")
    for scale in dict.fromkeys("\n".join(rules["scales"].dropna()).splitlines()):
        print(for_terminal(scale))
    tables = {
        "Mean in each rule's segment, with a 95% interval": found.segment_means.drop(
            columns="matched_mean"
        ),
        "Cross-validated error": errors.assign(**{n: _percent(errors[n]) for n in _SHARES}),
        "Paired t-tests": found.p_values,
        "Gain ratio of the leading questions, before and after twice-learning": found.importance[
            :15
        ],
    }
    for title, table in tables.items():
        if len(table):
            show(table, Format.table, f"\n{title}")


def _with_kinds(source: SurveySource, pairs: list[str]) -> SurveySource:
    codebook = dict(source.codebook)
    for column, _, kind in (pair.rpartition("=") for pair in pairs):
        codebook[column] = with_options(CodebookEntry, codebook.get(column), kind=kind.strip())
    return source.model_copy(update={"codebook": codebook})


@app.command()
def survey(
    file: Annotated[str, typer.Argument(help="CSV, a workbook, SPSS .sav or ARFF.")],
    target: Annotated[str | None, typer.Option(help="The column that holds the motive.")] = None,
    ignore: Annotated[Names, typer.Option(help="Leave a column out. May repeat.")] = None,
    keep: Annotated[Names, typer.Option(help="Use a column that would be set aside.")] = None,
    missing: Annotated[Names, typer.Option(help="A code for no answer. May repeat.")] = None,
    kind: Annotated[Names, typer.Option(help="COLUMN=multiple, number or nominal.")] = None,
    weight: Annotated[str | None, typer.Option(help="The column of survey weights.")] = None,
    describe: Annotated[Names, typer.Option(help="A column to average in each segment.")] = None,
    min_respondents: Annotated[int | None, typer.Option(help="To show an answer; 3.")] = None,
    questionnaire: Annotated[str | None, typer.Option(help="`paper`, for its codebook.")] = None,
    max_rules: Annotated[int | None, typer.Option(help="0 selects as the paper does.")] = None,
    sampler: Annotated[str | None, typer.Option(help="neighbours, marginal or uniform.")] = None,
    folds: Annotated[int | None, typer.Option(help="Of the cross-validation; 10.")] = None,
    repeats: Annotated[int | None, typer.Option(help="Of the cross-validation; 1.")] = None,
    seed: Annotated[int | None, typer.Option(help="Seeds folds, networks and sampler.")] = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    save: Annotated[Path | None, typer.Option(help="Write the model, as JSON.")] = None,
    charts: Annotated[Path | None, typer.Option(help="Draw the charts in this folder.")] = None,
    config: Annotated[Path | None, typer.Option(help="Settings with a codebook.")] = None,
    form: FormatOption = Format.table,
) -> None:
    """Learn a few rules that predict tourists' motives, and test them against other methods."""
    stored = load_settings(config) if config else None
    source = stored.sources.surveys if stored else None
    if target is None and source is None:
        raise SettingsError("No target is set.", "Name the motive's column with --target COLUMN.")
    columns: dict[str, Any] = {"target": target, "ignore": ignore, "keep": keep, "missing": missing}
    columns |= {"questionnaire": questionnaire, "encoding": encoding, "decimal": decimal}
    columns |= {"weight": weight, "describe": describe, "min_respondents": min_respondents}
    source = _with_kinds(with_options(SurveySource, source, path=file, **columns), kind or [])
    method = {"max_rules": max_rules, "sampler": sampler, "folds": folds, "repeats": repeats}
    settings = with_options(SurveySettings, stored and stored.surveys, seed=seed, **method)
    if (
        save
        and save.exists()
        and (save.suffix != ".json" or save.resolve() == Path(file).resolve())
    ):
        raise SettingsError("--save would write over a file.", "Name a .json file.", save)

    from stayrank.surveys.survey import read_survey
    from stayrank.twice_learning.analysis import analyse

    found = analyse(read_survey(source), settings)
    notes = found.notes.sort_values("topic", key=lambda topic: topic == "verdict", kind="stable")
    for note in notes["note"]:
        say(note)
    if form == Format.json:
        names = ("rules", "segment_means", "errors", "p_values", "importance")
        rows = {n: json.loads(getattr(found, n).to_json(orient="records")) for n in names}
        for rule in rows["rules"]:
            rule["conditions"] = json.loads(rule["conditions"])
        print(json.dumps(rows | {"method": found.method, "notes": list(found.notes["note"])}))
    elif form == Format.csv:
        show(found.rules, form)
    else:
        _print_tables(found)
    if save:
        save_file(save, json.dumps(found.model.to_json()).encode(), make_folders=True)
    if charts:
        from stayrank.twice_learning.charts import draw_charts

        for name, image in draw_charts(found).items():
            save_file(charts / name, image, make_folders=True)


@app.command()
def motive(
    file: Annotated[str | None, typer.Argument(help="New respondents, one to a row.")] = None,
    answer: Annotated[Names, typer.Option(help="QUESTION=ANSWER, in place of a file.")] = None,
    model: Annotated[
        Path | None, typer.Option(help="From `survey --save`; else the lake's.")
    ] = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    config: ConfigOption = DEFAULT_FILE,
    form: FormatOption = Format.table,
) -> None:
    """Predict new respondents' motives, each with the rule that fired."""
    from stayrank.lake import Lake
    from stayrank.releases.motives import stored_rules
    from stayrank.twice_learning.prediction import predict_file, predict_motive, saved_rules

    if bool(file) == bool(answer) or any("=" not in pair for pair in answer or ()):
        raise SettingsError("Give either a file, or answers such as --answer 'Age=18-24'.")
    rules = saved_rules(model) if model else stored_rules(Lake(load_settings(config).lake))
    if file:
        source = with_options(
            SurveySource, path=file, target="", encoding=encoding, decimal=decimal
        )
        table, notes = predict_file(rules, source)
        for note in notes:
            say(note)
    else:
        pairs = (pair.partition("=") for pair in answer or ())
        answers = {question.strip(): given.strip() for question, _, given in pairs}
        table = pd.DataFrame([predict_motive(rules, answers)], columns=["motive", "rule"])
    show(table, form)
