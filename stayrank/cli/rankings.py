"""Reading rankings: `rank`, `explain` and `export`."""

import json
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer

from stayrank.cli.common import ConfigOption, Format, FormatOption, app, say, show
from stayrank.config import DEFAULT_FILE, load_settings
from stayrank.errors import SettingsError
from stayrank.export import check_target, export, nested
from stayrank.lake import Lake
from stayrank.quoting import for_terminal
from stayrank.ranking import query
from stayrank.ranking.features import for_reading
from stayrank.ranking.filters import Filters
from stayrank.ranking.words import beyond_seen_prices, money_in_words
from stayrank.releases.live import open_release

WeekOption = Annotated[str | None, typer.Option(help="Such as 2016-W45.")]
CitiesOption = Annotated[list[str] | None, typer.Option(help="Only this city. May repeat.")]
PurposeOption = Annotated[str | None, typer.Option(help="The trip's purpose, such as business.")]
IncomeOption = Annotated[float | None, typer.Option(help="The traveller's yearly income.")]
OutputOption = Annotated[Path | None, typer.Option(help="Save as .csv, .json or .parquet.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")]


def _answers(typed: list[str]) -> dict[str, str]:
    answers: dict[str, str] = {}
    for text in typed:
        question, sign, answer = (part.strip() for part in text.partition("="))
        if not (question and sign and answer) or answers.setdefault(question, answer) != answer:
            raise SettingsError("", f"Write --answer {text!r} as QUESTION=ANSWER, once a question.")
    return answers


def _title(answer: query.Answer, shown: int, simulated: bool) -> str:
    first, count, trip = answer.market.iloc[0], len(answer.market), answer.trip
    when = first["week"]
    if trip:
        nights = "1 night" if trip.nights == 1 else f"{trip.nights} nights"
        when = f"{nights} from {trip.check_in:%a %Y-%m-%d}"
    among = "1 hotel" if count == 1 else f"{count} hotels"
    if len(answer.hotels) < count:
        among = f"the {len(answer.hotels)} that match among {among}"
    if answer.traveller:
        among += f" for {answer.traveller}"
    title = f"{answer.claims.heading} in {first['city']}, {when}: the top {shown} of {among}, "
    title += f"as of {first['as_of']:%Y-%m-%d}"
    if pd.notna(first["currency"]):
        title += f", in {first['currency']}"
    return f"{title} (simulated data)" if simulated else title


def _money_columns(answer: query.Answer, shown: pd.DataFrame) -> pd.DataFrame:
    """Write fair prices, values and their intervals, with words beyond the prices seen."""
    digits, lines = 2 if shown["price"].median() < 20 else 0, []
    names = ["price", "value", "value_low", "value_high"]
    for price, value, low, high in shown[names].to_numpy():
        if words := money_in_words(answer.model, price, price + value, 2):
            lines.append([*words, ""])
        else:
            lines.append([f"{price + value:,.2f}", f"{value:z,.2f}", ""])
        is_open = high > 0 and beyond_seen_prices(answer.model, price, price + high)
        if not is_open:
            lines[-1][2] = f"{low:z,.{digits}f} to {high:z,.{digits}f}"
        else:
            is_beyond = beyond_seen_prices(answer.model, price, price + low) and low > 0
            lines[-1][2] = f"{price if is_beyond else low:z,.{digits}f} or more"
    value = f"value{answer.claims.money_note}"
    return pd.DataFrame(lines, shown.index, ["fair price", value, "interval"])


def _print_ranking(answer: query.Answer, top: int, simulated: bool) -> None:
    shown, claims = answer.hotels.head(top), answer.claims
    columns = ["rank", "general_rank", "hotel_id", "name", "stars", "price"]
    if answer.trip and (shown["price_source"] != "rate").any():
        columns.append("price_source")
    table = shown.filter(columns).dropna(axis="columns", how="all")
    unit = "value" if shown["value"].count() else "advantage"
    if unit == "value":
        table = table.join(_money_columns(answer, shown))
    else:
        low, high = (shown[f"advantage_{end}"].map("{:,.2f}".format) for end in ("low", "high"))
        table = table.assign(advantage=shown["advantage"], interval=low + " to " + high)
    figures = [name for name in table.columns if name not in columns]
    table["ranks"] = shown["rank_low"].astype(str) + "–" + shown["rank_high"].astype(str)
    show(table, Format.table, _title(answer, len(shown), simulated), figures)
    say(f"{unit}: {claims.meaning(unit)}.")
    say(f"interval and ranks: where its {unit} and rank lie, with 90% confidence.")


@app.command()
def rank(
    city: Annotated[str, typer.Argument(help="The city's name or id.")],
    week: WeekOption = None,
    check_in: Annotated[
        str | None, typer.Option(help="Rank for a stay from this date, such as 2025-04-12.")
    ] = None,
    nights: Annotated[int | None, typer.Option(help="The stay's nights. By default one.")] = None,
    top: Annotated[
        int | None, typer.Option(min=1, help="Hotels to print. By default 20 in a table, else all.")
    ] = None,
    purpose: PurposeOption = None,
    income: IncomeOption = None,
    answer: Annotated[
        list[str] | None,
        typer.Option(help="QUESTION=ANSWER from the survey, to choose the purpose. May repeat."),
    ] = None,
    min_price: Annotated[float | None, typer.Option(help="Lowest price a night.")] = None,
    max_price: Annotated[float | None, typer.Option(help="Highest price a night.")] = None,
    min_stars: Annotated[float | None, typer.Option(help="Lowest class.")] = None,
    max_stars: Annotated[float | None, typer.Option(help="Highest class.")] = None,
    feature: Annotated[
        list[str] | None, typer.Option(help="Such as beach, or 'rating>=4.5'. May repeat.")
    ] = None,
    place: Annotated[str | None, typer.Option(help="Suggest services for this place.")] = None,
    hour: Annotated[int | None, typer.Option(min=0, max=23, help="The hour there.")] = None,
    device: Annotated[str | None, typer.Option(help="The traveller's device.")] = None,
    previous_place: Annotated[str | None, typer.Option(help="Where they were before.")] = None,
    used: Annotated[list[str] | None, typer.Option(help="A service used. May repeat.")] = None,
    output: OutputOption = None,
    force: ForceOption = False,
    config: ConfigOption = DEFAULT_FILE,
    form: FormatOption = Format.table,
) -> None:
    """Print a published ranking, for a week or a stay, and for everyone or one traveller."""
    if place is None and (hour is not None or device or previous_place or used):
        raise SettingsError("These options choose services for a place.", "Add --place.")
    settings = load_settings(config)
    found = query.rank_hotels(
        settings,
        city,
        week,
        check_in=check_in,
        nights=nights,
        purpose=purpose,
        income=income,
        answers=_answers(answer or []),
        filters=Filters(min_price, max_price, min_stars, max_stars, feature or ()),
        context=None
        if place is None
        else query.Context(place, hour, device, previous_place, used or ()),
    )
    rows = found.hotels.iloc[:top]
    if found.services is not None:
        rows = rows.assign(suggested_services="; ".join(found.services["service"]))
    if found.motive:
        say(f"The answers give the motive {found.motive}, by the rule: {found.motive_rule}")
    if rows.empty and len(found.market):
        say(f"None of the {len(found.market)} hotels passes the filters.")
    if output:
        export(rows, output, force)
        say(f"Wrote {output}.")
    elif form != Format.table:
        show(nested(rows) if form == Format.json else rows, form)
    else:
        if len(rows):
            _print_ranking(found, top or 20, settings.simulated)
        if found.services is not None and len(found.services):
            print()
            show(found.services, form, f"Suggested services at {place}")
    if count := len(found.unavailable):
        say(f"Left out as sold out or not open: {count:,} of {count + len(found.market):,} hotels.")
    say(found.claims.statement)
    if found.hold:
        say(found.hold)
    if found.services is not None and found.services.empty:
        say(f"No context rule suggests a service at {place} then.")


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return json.loads(nested(frame).to_json(orient="records", double_precision=15))


@app.command()
def explain(
    hotel: Annotated[str, typer.Argument(help="The hotel's id or name.")],
    city: Annotated[str | None, typer.Option(help="Needed where cities share an id.")] = None,
    week: WeekOption = None,
    versus: Annotated[str | None, typer.Option(help="Another hotel, to compare with.")] = None,
    purpose: PurposeOption = None,
    income: IncomeOption = None,
    config: ConfigOption = DEFAULT_FILE,
    form: FormatOption = Format.table,
) -> None:
    """Say what a hotel is worth and why, compare it with another, and say why it moved."""
    settings = load_settings(config)
    found = query.explain(
        settings, hotel, city, week, versus=versus, purpose=purpose, income=income
    )
    if settings.simulated:
        say("This data is simulated.")
    if form == Format.json:
        rows = {"hotel": found.hotel, "versus": found.versus, "previous": found.previous}
        whole: dict[str, Any] = {"unit": found.unit, "summary": found.summary}
        whole |= {n: r if r is None else _records(pd.DataFrame([r]))[0] for n, r in rows.items()}
        whole |= {"parts": _records(found.parts), "features": _records(found.features)}
        print(json.dumps(whole))
    elif form == Format.csv:
        show(found.parts.assign(unit=found.unit), form)
        say(found.claims.statement)
    else:
        for sentence in found.summary:
            print(for_terminal(" ".join(sentence.split())), end="\n\n")
        show(found.account, form, "How that adds up", found.account.columns[1:].tolist())
        if len(found.features):
            print()
            show(
                for_reading(found.features),
                form,
                "Feature by feature",
                ["this hotel", "its rivals"],
            )


@app.command("export")
def export_rankings(
    file: Annotated[Path, typer.Argument(help="Ends in .csv, .json or .parquet.")],
    city: CitiesOption = None,
    week: WeekOption = None,
    force: ForceOption = False,
    config: ConfigOption = DEFAULT_FILE,
) -> None:
    """Save every city's current ranking in one file."""
    settings = load_settings(config)
    release = open_release(Lake(settings.lake))
    check_target(file, force)
    versions = release.all_ranked(city or (), week, today=settings.schedule.today())
    rankings = [release.ranking(version) for version in versions]
    rows = pd.concat(rankings, ignore_index=True)
    export(rows, file, force)
    say(f"Wrote {len(rows):,} rows to {file}.")
    for claims in dict.fromkeys(release.model(version).claims for version in versions):
        say(claims.statement)
