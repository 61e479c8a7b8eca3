// The page's state, and what changes it.

const index = JSON.parse(byId("index").textContent);
const panel = byId("breakdown");
const state = { search: "", sort: "rank", direction: 1, rows: FIRST_ROWS, isOpen: false };

/** Each market is parsed only when it is picked. Its hotels come as columns, in order of rank. */
function loadMarket(block) {
  const market = JSON.parse(byId(`market-${block}`).textContent);
  const columns = Object.entries(market.hotels);
  const hotels = market.hotels.id.map((_, k) => {
    const hotel = Object.fromEntries(columns.map(([name, values]) => [name, values[k]]));
    return Object.assign(hotel, { rank: k + 1, move: hotel.was ? hotel.was - (k + 1) : null });
  });
  // A few very wide ranges would flatten every bar, so those run off the end of the scale.
  const ends = [middle(market.hotels.low, 0.05), middle(market.hotels.high, 0.95)];
  const scale = extent([0, ...ends, hotels[0].high, ...extent(market.hotels.value)]);
  return { ...market, hotels, scale, unit: market.isMoney ? "Value" : "Score" };
}

function lede({ hotels, isMoney, places, pricePlaces }) {
  const [first] = hotels;
  const name = html("b", {}, nameOf(first));
  if (hotels.length === 1)
    return [name, " is the only hotel, so there is nothing to compare it with."];
  const rivals = hotels.filter((hotel) => hotel !== first && hotel.best === 1).length;
  return [
    name,
    isMoney
      ? ` leads. Even after its price of ${figure(first.price, pricePlaces)} is counted, a night there ` +
        `is worth ${figure(first.value, places)} more to travellers than one at the typical hotel.`
      : ` leads with a score of ${signed(first.value, places)}, where the typical hotel here scores 0.`,
    rivals ? ` Within the uncertainty, ${counted(rivals, "other hotel")} could be first.` : "",
  ];
}

function choose(hotel, isOpen) {
  Object.assign(state, { hotel, isOpen });
  drawBreakdown(panel, state.market, hotel, index.parts);
  pointAt(state.market, hotel);
}

function drawCharts() {
  drawMap(state.market); // first, as the other chart takes its room when there is none
  drawScatter(state.market);
  state.width = byId("scatter").clientWidth;
}

function showMarket(cityName, weekId) {
  const city = index.cities.find(({ name }) => name === cityName) ?? index.cities[0];
  const weekOf = (wanted) => city.weeks.find(({ id }) => id === wanted);
  const week = weekOf(weekId) ?? weekOf(city.current);
  const market = loadMarket(week.block);
  const kept = state.city === city && market.hotels.find(({ id }) => id === state.hotel.id);
  Object.assign(state, { city, market, rows: FIRST_ROWS });
  if (state.sort === "move" && !market.since) Object.assign(state, { sort: "rank", direction: 1 });

  byId("city").selectedIndex = index.cities.indexOf(city);
  refill(
    byId("week"),
    city.weeks.map(({ id, label }) => new Option(label, id)),
  );
  byId("week").value = week.id;
  const place = /^\d+$/.test(city.name) ? `city ${city.name}` : city.name;
  const lead = market.isMoney ? "Best value in " : "Top hotels in ";
  refill(byId("title"), lead, html("bdi", {}, place));
  byId("kicker").textContent = `Week ${week.id} · as known on ${market.asOf}`;
  refill(byId("lede"), lede(market));
  byId("unit").textContent = market.unit;
  byId("no-money").hidden = market.isMoney;
  byId("warning").hidden = !market.warning;
  const why = html("a", { href: "#quality" }, "See why.");
  refill(byId("warning"), `${market.warning}, so this ranking may be out of date. `, why);

  const blocks = [...document.querySelectorAll("[data-model]")];
  for (const block of blocks) block.hidden = block.dataset.model !== market.model;
  for (const line of document.querySelectorAll("[data-no-model]")) {
    line.hidden = blocks.some((block) => !block.hidden);
  }
  drawCharts();
  choose(kept || market.hotels[0], Boolean(kept) && state.isOpen);
  drawTable(state, panel);
  drawMovers(market);
}

function pick() {
  showMarket(index.cities[byId("city").selectedIndex].name, byId("week").value);
  const address = new URLSearchParams({ city: state.city.name, week: byId("week").value });
  history.replaceState(null, "", `#${address}`);
}

function followAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  if (!state.market || address.has("city")) showMarket(address.get("city"), address.get("week"));
}

function rearrange(changes) {
  Object.assign(state, { rows: FIRST_ROWS, isOpen: false }, changes);
  drawTable(state, panel);
}

function openInTable(hotel) {
  state.search = byId("search").value = "";
  choose(hotel, true);
  drawTable(state, panel);
  const row = byId("hotels").querySelector(".chosen");
  row.querySelector("button").focus({ preventScroll: true });
  row.scrollIntoView({ block: isNarrow.matches ? "start" : "center" });
}

byId("app").addEventListener("click", ({ target }) => {
  const { sort, rank, open } =
    target.closest("[data-sort], [data-rank], [data-open]")?.dataset ?? {};
  const hotel = state.market.hotels[(rank ?? open) - 1];
  if (sort) {
    const usual = LARGEST_FIRST.includes(sort) ? -1 : 1;
    rearrange({ sort, direction: sort === state.sort ? -state.direction : usual });
  } else if (open) {
    openInTable(hotel);
  } else if (rank) {
    choose(hotel, !(state.isOpen && hotel === state.hotel));
    placeBreakdown(state, panel);
    target.closest("tr").scrollIntoView({ block: "nearest" });
  }
});

byId("more").addEventListener("click", () => {
  const firstNew = state.rows;
  state.rows += MORE_ROWS;
  drawTable(state, panel);
  byId("hotels").querySelectorAll("[data-rank] button")[firstNew].focus();
});

for (const chart of document.querySelectorAll(".chart")) {
  const settle = (hotel) => {
    if (!hotel) return;
    choose(hotel, false);
    placeBreakdown(state, panel);
  };
  const hover = (hotel) => pointAt(state.market, hotel ?? state.hotel);
  chart.addEventListener("pointermove", (event) => hover(hotelNear(chart, event)));
  chart.addEventListener("pointerleave", () => hover(null));
  chart.addEventListener("click", (event) => settle(hotelNear(chart, event)));
  chart.addEventListener("keydown", (event) => {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (!step && event.key !== "Enter") return;
    event.preventDefault();
    if (step) settle(state.market.hotels[state.hotel.rank - 1 + step]);
    else openInTable(state.hotel);
  });
}

byId("search").addEventListener("input", ({ target }) =>
  rearrange({ search: folded(target.value.trim()) }),
);
byId("city").addEventListener("change", pick);
byId("week").addEventListener("change", pick);
addEventListener("hashchange", followAddress);
addEventListener("resize", () => {
  if (state.width === byId("scatter").clientWidth) return;
  drawCharts();
  pointAt(state.market, state.hotel);
  placeBreakdown(state, panel);
});

byId("app").hidden = false;
refill(
  byId("city"),
  index.cities.map(({ name }) => new Option(name)),
);
followAddress();
