"""The ranking's page in a real browser."""

import pytest
from report_pages import HOSTILE, ROWS, numbers, texts

from stayrank.ranking.explain import explain_hotel
from stayrank.releases.live import open_release
from stayrank.releases.models import load_model
from stayrank.schemas.demand import WILLINGNESS_TO_PAY
from stayrank.schemas.rankings import PARTS


@pytest.fixture
def project(cities):
    return cities


def test_the_page_shows_the_lakes_ranking_and_its_breakdown(visit, project):
    page, ranking = visit("Port Alder"), project.live()
    page.select_option("#week", project.week)
    page.click("#more")
    assert "Simulated data" in page.inner_text(".simulated")
    assert texts(page, f"{ROWS} bdi") == list(ranking["name"])
    cells = zip(texts(page, "td.value"), texts(page, "td.fair"), ranking.itertuples(), strict=True)
    for value, fair, row in cells:
        figure = float(value.split()[-1].replace("−", "-").replace(",", ""))
        if value.startswith("under"):
            assert (fair, row.value < figure + 0.5) == ("under half its price", True)
        elif value.startswith("over"):
            assert (fair, row.value > figure - 0.5) == ("over twice its price", True)
        else:
            assert figure == pytest.approx(row.value, abs=0.5)
            assert float(fair.replace(",", "")) == pytest.approx(row.fair_price, abs=0.5)
    assert page.inner_text("#scatter-title") == "Fair price against price"
    assert "booking" not in page.inner_text("#breakdown h3 + p")
    release = open_release(project.lake)
    live = release.ranked("Port Alder", project.week)
    was = release.ranking(release.previous(live)).set_index("hotel_id")["rank"]
    climbs = (ranking["hotel_id"].map(was) - ranking["rank"]).dropna().astype(int)
    arrows = [f"{'▲' if n > 0 else '▼'} {abs(n)}" for n in climbs if n]
    assert arrows
    assert texts(page, "td.move [role=img]") == arrows

    page.click('[data-rank="4"] td.price')
    row, model = ranking.iloc[3], load_model(project.lake, ranking["model_id"][0])
    split = [*(row[f"value_{part}"] for part in PARTS), row["value"]]
    shown = [t.replace("no data", "0").replace("−", "-") for t in texts(page, "#parts td.n")]
    assert list(map(float, shown)) == pytest.approx(split, abs=0.5)
    explained = explain_hotel(release.model(live), row["hotel_id"]).features["amount"]
    assert numbers(page, "#features td.n")[0] == pytest.approx(explained[0], abs=0.5)

    worth = project.lake.read(WILLINGNESS_TO_PAY, model.model_id).query("purpose == ''")
    star = numbers(page, "#worth tr:visible:has-text('Stars') td:nth-child(2)")
    assert star == pytest.approx(list(worth.loc[worth["term"] == "stars", "value"]), abs=0.05)


def test_the_pickers_change_the_market_and_its_model_and_survive_a_reload(visit, project):
    page, week = visit("Port Alder"), project.weeks_back(1)
    page.select_option("#week", week)
    page.reload()
    ranking = project.live(week)
    assert texts(page, f"{ROWS} bdi") == list(ranking["name"].head(15))
    assert "no earlier ranking" in page.inner_text("#movers")
    shown = page.locator("#model [data-model]:visible")
    assert shown.get_attribute("data-model") == ranking["model_id"][0]


def test_the_keyboard_sorts_and_chooses(visit, project):
    page = visit("Port Alder")
    page.focus("#search")
    for key in ["Tab"] * 5 + ["Enter", "Enter"]:
        page.keyboard.press(key)
    assert page.get_attribute("th.price", "aria-sort") == "descending"
    dearest = project.live().sort_values("price", ascending=False)
    assert numbers(page, "td.price") == pytest.approx(list(dearest["price"].head(15)), abs=0.5)
    for key in ["Tab"] * 4 + ["Enter"]:
        page.keyboard.press(key)
    assert page.inner_text("#breakdown h3") == page.inner_text(f"{ROWS} bdi")

    page.click("[data-rank] >> nth=1")
    rank = int(page.get_attribute(".chosen", "data-rank"))
    page.press("#map", "ArrowLeft" if rank > 1 else "ArrowRight")
    page.keyboard.press("Enter")
    assert page.inner_text("tr:has(:focus) td.rank") == str(rank - 1 or 2)


def test_hostile_text_stays_text_and_fits_a_phone(visit):
    page = visit(HOSTILE[0], width=320)
    assert texts(page, f"{ROWS} bdi") == HOSTILE
    for rank, name in enumerate(HOSTILE, 1):
        page.click(f'[data-rank="{rank}"] button')
        assert page.inner_text(f'[data-rank="{rank}"] + tr #breakdown h3') == name
        assert page.evaluate("document.documentElement.scrollWidth") == 320
    page.click(f'[data-rank="{len(HOSTILE)}"] button')
    assert page.locator("#breakdown").is_hidden()
    assert texts(page, "#motives table .chip") == [HOSTILE[1]]
    assert texts(page, "#context .chip") == [f"place: {HOSTILE[1]}"]
    assert "The verdict." in page.text_content("#motives")
    assert page.locator("img, #made").count() == 0
    assert page.evaluate("window.hit") is None


def test_without_money_names_or_coordinates(visit, project):
    page, ranking = visit("Bare"), project.live()
    page.click("[data-claims]:visible summary")
    assert "[sources.costs]" in page.inner_text("[data-claims]:visible")
    assert page.inner_text("#unit") == "Score"
    assert numbers(page, "td.value") == pytest.approx(list(ranking["advantage"][:15]), abs=0.005)
    assert page.inner_text(f"{ROWS} bdi") == f"Hotel {ranking['hotel_id'][0]}"
    assert page.is_visible("#no-map")
    assert page.is_hidden("#map")
    page.select_option("#city", label="Alone")
    assert "only hotel" in page.inner_text("#lede")
    assert page.is_visible("#map")
    assert page.inner_text("#unit") == "Value"


def test_a_city_of_1500_hotels_keeps_the_table_small_and_every_hotel_in_reach(visit):
    page = visit("Large")
    assert page.locator(ROWS).count() == 15
    assert page.locator("#scatter .dot").count() == 1500
    # The city lies across the date line, and its first hotel is misplaced at 0, 0.
    assert page.locator("#map .dot").count() == 1499
    assert "1 hotel far outside" in page.inner_text("#map-note")
    page.fill("#search", " HOTEL 1499")
    assert texts(page, "td.rank") == ["1,499"]
    page.fill("#search", "")
    page.click("[data-sort=rank]")
    assert page.inner_text("td.rank") == "1,500"
    page.click("#map .badge >> nth=-1", force=True)
    page.click("#map + figcaption button")
    assert page.inner_text(".chosen bdi") == page.inner_text("#breakdown h3") != "Hôtel 1"


def test_without_scripts_each_top_ten_is_still_there(visit, project):
    page = visit(None, java_script_enabled=False)
    shown = texts(page, "noscript h3:has-text('Port Alder') + table td:nth-child(2)")
    assert page.is_visible("noscript h1")
    assert shown == list(project.live()["name"].head(10))


def test_the_policy_refuses_requests_and_foreign_scripts(browser, project):
    page = browser.new_page(offline=True)
    page.goto(project.address)
    refused = page.evaluate("""() => new Promise((resolve) => {
        const seen = [];
        addEventListener("securitypolicyviolation", (event) => {
            if (seen.push(event.effectiveDirective) === 3) resolve(seen.sort());
        });
        setTimeout(() => resolve(seen), 20000);
        fetch("data:,").catch(() => {});
        new Image().src = "report.html";
        document.body.append(Object.assign(document.createElement("script"), {text: "0"}));
    })""")
    assert refused == ["connect-src", "img-src", "script-src-elem"]


def test_an_order_from_sales_alone_is_not_called_value(visit):
    page = visit("Bare")
    assert page.inner_text("#title") == "Most in demand in Bare"
    shown = page.inner_text("#ranking")
    assert "big and much-shown hotels rank high" in shown
    assert "There is no fair price" in shown
    assert "assumed effect of price" in page.inner_text("#breakdown .headline")
    assert not any(claim in shown.lower() for claim in ("better buy", "best value", "quality"))

    page = visit(None, java_script_enabled=False)
    notice = page.locator("noscript .notice:has(+ h3:has-text('Bare'))").inner_text()
    assert "Most in demand" in notice
    assert "assumed" in notice
    assert "Score" in page.inner_text("noscript h3:has-text('Bare') + table thead")


def test_money_from_a_set_elasticity_says_so_beside_the_figure(visit):
    page = visit("Set")
    for beside in ("#lede", "th.value", "#breakdown .headline"):
        assert "elasticity" in page.inner_text(beside)
    page.select_option("#city", label="Port Alder")
    assert "elasticity" not in page.inner_text("#ranking")


def test_the_dashed_line_parts_the_hotels_above_the_typical_one_from_the_rest(visit):
    sides = visit("Port Alder").evaluate("""() => {
        const line = [...document.querySelector("#scatter .even").points];
        return [...document.querySelectorAll("#scatter .dot")].map((dot) => {
            const [x, y] = [dot.cx, dot.cy].map((length) => length.baseVal.value);
            const near = line.find((point) => Math.abs(point.x - x) < 2);
            return near && Math.abs(near.y - y) > 4 ? (y > near.y) === dot.matches(".down") : null;
        });
    }""")
    assert False not in sides
    assert sides.count(True) > 20


def chosen_rank(page):
    return int(page.text_content("#breakdown .kicker").split()[1].replace(",", ""))


@pytest.mark.parametrize("width", [1280, 360])
@pytest.mark.parametrize("chart", ["#map", "#scatter"])
def test_each_numbered_marker_on_a_dense_chart_opens_its_own_hotel(visit, chart, width):
    page = visit("Dense", width)
    assert sorted(numbers(page, f"{chart} text.top")) == list(range(1, 11))
    for rank in range(10, 0, -1):
        number = page.locator(f"{chart} text.top:text-is('{rank}')")
        number.scroll_into_view_if_needed()
        box = number.bounding_box()
        page.mouse.click(box["x"] + box["width"] / 2 + 5, box["y"] + box["height"] / 2 - 4)
        assert chosen_rank(page) == rank


def test_the_map_zooms_and_drags_and_reaches_hotels_on_one_spot(open_page, project):
    page = open_page(f"{project.address}#city=Dense&hotel=d20")
    assert page.locator("#map .dot").count() > 1900
    for _ in range(6):
        page.click("figure:has(#map) [aria-label='Zoom in']")
    assert page.locator("#map .dot").count() < 20

    def ring():
        box = page.locator("#map .ring").bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    page.locator("#map").scroll_into_view_if_needed()
    x, y = ring()
    page.mouse.move(x + 40, y)
    page.mouse.down()
    page.mouse.move(x + 100, y + 30, steps=3)
    page.mouse.up()
    assert ring() == pytest.approx((x + 60, y + 30), abs=2)
    for rank in (22, 21):
        page.mouse.click(*ring())
        assert chosen_rank(page) == rank
    page.press("#map", "0")
    assert page.locator("#map .dot").count() > 1900


def test_reload_back_and_a_copied_link_keep_city_week_hotel_and_section(visit, open_page, project):
    page, week = visit("Set"), project.weeks_back(1)
    page.select_option("#city", label="Port Alder")
    page.select_option("#week", week)
    page.click('[data-rank="7"] button')
    copied = page.get_attribute("nav a:text('Model')", "href")
    page.click("nav a:text('Model')")

    def check(page):
        assert page.inner_text("#title").endswith("Port Alder")
        assert [page.input_value(name) for name in ("#city", "#week")] == ["Port Alder", week]
        assert page.inner_text("#breakdown h3") == project.live(week)["name"][6]
        assert 0 <= page.locator("#model").bounding_box()["y"] < 100

    check(open_page(project.address + copied))
    page.reload()
    check(page)
    page.goto("about:blank")
    page.go_back()
    check(page)
    for _ in range(3):
        page.go_back()
    assert page.input_value("#city") == "Set"
    assert page.inner_text("#title").endswith("Set")


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("city=<b>Atlantis", "no city “<b>Atlantis”"),
        ("city=port+alder&week=1999-W01", "no week “1999-W01”"),
        ("city=Port+Alder&hotel=nobody", "no hotel “nobody”"),
    ],
)
def test_what_the_address_names_and_the_report_lacks_is_said(open_page, project, address, words):
    page = open_page(f"{project.address}#{address}")
    assert words in page.inner_text("#missing:visible")
    page.select_option("#city", label="Set")
    assert page.is_hidden("#missing")


def test_search_takes_words_as_people_type_them_and_enter_opens_the_hotel(visit, project):
    page = visit("Named")
    for typed, rank in [("boutique chinatown", 1), ("traveller's", 2), ("DONG DO", 3)]:
        page.fill("#search", typed)
        assert numbers(page, "td.rank") == [rank]
        page.press("#search", "Enter")
        assert chosen_rank(page) == rank
    page.fill("#search", "twin")
    assert texts(page, f"{ROWS} bdi") == [
        f"Twin Inn (id\xa0{n})" for n in project.live()["hotel_id"][3:5]
    ]
    page.fill("#search", page.inner_text(f"{ROWS} bdi >> nth=1"))
    assert numbers(page, "td.rank") == [5]


def test_an_unknown_class_shows_no_stars(visit):
    page = visit("Classless")
    assert texts(page, "td.class") == ["", ""]
    assert "★" not in page.inner_text("#breakdown")


def test_on_a_phone_a_link_to_a_hotel_opens_at_that_hotel(open_page, project):
    page = open_page(f"{project.address}#city=Dense&hotel=d300", width=360)
    assert 0 <= page.locator("tr.chosen").bounding_box()["y"] < 100
    assert page.locator("#breakdown h3").bounding_box()["y"] < 400
