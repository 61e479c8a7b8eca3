import pandas as pd
import pytest

from stayrank.config import Source
from stayrank.config.patterns import LogSource, PatternSettings
from stayrank.errors import InputError, SettingsError
from stayrank.patterns.log import derive_context, read_log
from stayrank.patterns.questionnaire import choose_layers, read_answers, score_factors
from stayrank.patterns.study import study


def read(tmp_path, text, **source):
    (tmp_path / "log.csv").write_text(text)
    return read_log(LogSource(path=str(tmp_path / "log.csv"), **source))


def test_times_of_any_form_fall_in_the_zones_hours(tmp_path):
    times = [
        *("1711967400" + "000" * n for n in range(4)),
        "2024-04-01T10:30:00Z",
        "2024-04-01 12:30:00.000+02:00",
        "2024-04-01 19:30",
        "20240401193000",
        "2024/4/1 7:30 PM",
        "２０２４／４／１ １９：３０",
    ]
    text = "user,place,time\n" + "".join(f"u,p,{time}\n" for time in times)
    log = read(tmp_path, text, time_zone="Asia/Tokyo").rows
    assert log["time"].tolist() == [pd.Timestamp("2024-04-01 10:30Z")] * len(times)
    assert set(log["hour"]) == {"19"}
    assert "hour" not in read(tmp_path, "user,place,time\nu,p,2024-04-01\n").rows


def test_full_width_digits_are_numbers(tmp_path):
    assert read(tmp_path, "user,place,count\nu,p,１２\n").rows["count"].tolist() == [12]


def test_bad_rows_are_rejected_with_their_numbers(tmp_path):
    rows = ["u,p,2024-04-01 10:00,5", "u,p,,-5", "u,p,,-5", "u,p,2024-02-30 10:00,5", "u,p,soon,"]
    reading = read(tmp_path, "\n".join(["user,place,time,stay_seconds", *rows, "u,,,1", "u,p,,"]))
    assert len(reading.rows) == 2
    assert reading.rejects.set_index("row")["reason"].to_dict() == {
        3: "stay_seconds is below 0",
        4: "stay_seconds is below 0",
        5: "time is not a time",
        6: "time is not a time",
        7: "no place",
    }


@pytest.mark.parametrize(
    ("cell", "services"),
    [
        ("taxi; Map;map", "map\ntaxi"),
        ("map|taxi|", "map\ntaxi"),
        ("taxi\r\nmap\r\n", "map\ntaxi"),
        ("map, taxi", "map\ntaxi"),
        ('[""map"", ""taxi""]', "map\ntaxi"),
        ("parks, gardens", "parks, gardens"),
    ],
)
def test_a_cell_may_hold_several_services(tmp_path, cell, services):
    log = read(tmp_path, f'user,place,service\na,p,"{cell}"\nb,p,map\nc,p,taxi\nd,p,N/A\n').rows
    assert log["service"][0] == services
    assert log["service"].isna().tolist() == [False, False, False, True]


def test_further_context_keeps_labels_and_bands_measurements(tmp_path):
    text = "user,place,Zone,Temp\n" + "".join(f"u,p,{n:03},{n}.5\n" for n in range(13))
    log = read(tmp_path, text, attributes=["Zone"], columns={"heat": "Temp"}).rows
    assert log["zone"][7] == "007"
    assert set(log["heat"]) == {"0.5 to 3.5", "3.5 to 6.5", "6.5 to 9.5", "9.5 to 12.5"}
    with pytest.raises(SettingsError, match="Write device=Zone"):
        read(tmp_path, text, columns={"devcie": "Zone"})


def test_the_previous_place_is_the_same_users_on_the_same_outing(tmp_path):
    rows = ["a,y,2024-04-06 10:00", "a,x,2024-04-06 09:00", "a,z,2024-04-08 09:00"]
    log = read(tmp_path, "\n".join(["user,place,time", *rows, "b,x,2024-04-08 10:00"])).rows
    log = derive_context(log, PatternSettings().derive, 1800)
    assert log["previous_place"].dropna().to_dict() == {1: "x"}
    assert log["day"].tolist() == ["weekend", "weekend", "weekday", "weekday"]
    assert (set(log["season"]), set(log["hours"])) == ({"Mar-May"}, {"06-12"})


@pytest.mark.parametrize(
    "text", ["user,place\nu,p\n", "user,place,time,service,count\nu,p,1711967400,s,0\nv,p,,,0\n"]
)
def test_the_least_log_gives_a_clear_result(tmp_path, text):
    found = study(read(tmp_path, text).rows, PatternSettings())
    assert found.rules.empty
    assert any(note.startswith("No rules") for note in found.notes)


def test_a_questionnaire_chooses_the_layers(tmp_path):
    asked = ["location", "time", "device", "weather", "law"]
    header = ",".join(["Age", *(f"Does the {factor} influence a tourist?" for factor in asked)])
    rows = ["30,Strongly agree,(D) Agree,2,E,5", "41,agree,Neutral,1,D,5", "52,,D,9,E,5"]
    (tmp_path / "answers.csv").write_text("\n".join([header, *rows]))
    attributes = ["user", "device", "place", "hour", "service", "weather"]
    reading = read_answers(Source(path=str(tmp_path / "answers.csv")), attributes)
    assert reading.rejects["row"].tolist() == [4]
    factors = score_factors(reading.rows, attributes, 5)
    assert factors["factor"].tolist()[1:] == ["weather", "place", "hour", "device"]
    assert factors["score"].tolist() == pytest.approx([5, 14 / 3, 4.5, 11 / 3, 1.5])
    log, layers = choose_layers(pd.DataFrame(columns=attributes), factors)
    assert layers == list(log) == ["user", "place", "hour", "service", "weather"]
    assert score_factors(reading.rows, attributes, 3)["chosen"].sum() == 2

    (tmp_path / "answers.csv").write_text("Age,Gender\n30,male\n")
    with pytest.raises(InputError, match="No column has Likert answers"):
        read_answers(Source(path=str(tmp_path / "answers.csv")), attributes)
