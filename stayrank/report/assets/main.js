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
  const named = new Map();
  for (const hotel of hotels) {
    const other = named.get(hotel.name.toLowerCase());
    if (other) other.hasNamesake = hotel.hasNamesake = true;
    named.set(hotel.name.toLowerCase(), hotel);
  }
  // A few very wide ranges would flatten every bar, so those run off the end of the scale.
  const ends = [middle(market.hotels.low, 0.05), middle(market.hotels.high, 0.95)];
  const scale = extent([0, ...ends, hotels[0].high, ...extent(market.hotels.value)]);
  const [claims, unit] = [index.claims[market.claims], market.isMoney ? "Value" : "Score"];
  return { ...market, hotels, scale, claims, unit };
}

function lede(market) {
  const { hotels, isMoney, places, pricePlaces, claims } = market;
  const [first] = hotels;
  const name = html("b", {}, nameOf(first));
  if (hotels.length === 1)
    return [name, " is the only hotel, so there is nothing to compare it with."];
  const rivals = hotels.filter((hotel) => hotel !== first && hotel.best === 1).length;
  const price = figure(first.price, pricePlaces);
  const value = amountOf(market, first).replace("+", "");
  return [
    name,
    isMoney
      ? ` leads. Even after its price of ${price} is counted, ${claims.lead.replace("{}", value)}`
      : ` leads with a score of ${signed(first.value, places)}, where the typical hotel here scores 0.`,
    rivals ? ` Within the uncertainty, ${counted(rivals, "other hotel")} could be first.` : "",
  ];
}

function showHotel(hotel, isOpen, isChosen) {
  Object.assign(state, { hotel, isOpen, isChosen });
  drawBreakdown(panel, state.market, hotel, index.parts);
  drawAspects(panel, state.city, hotel);
  pointAt(state.market, hotel);
}

function choose(hotel, isOpen) {
  showHotel(hotel, isOpen, true);
  writeAddress(state, false);
}

function drawCharts() {
  drawMap(state.market); // first, as the other chart takes its room when there is none
  drawScatter(state.market);
  state.width = byId("scatter").clientWidth;
}

function showMarket(city, week) {
  const market = loadMarket(week.block);
  if (city !== state.city) state.search = byId("search").value = "";
  Object.assign(state, { city, week, market, rows: FIRST_ROWS });
  const canSort = (state.sort !== "move" || market.since) && (state.sort !== "fair" || market.isMoney);
  if (!canSort) Object.assign(state, { sort: "rank", direction: 1 });

  refill(byId("title"), `${market.claims.heading} in `, placeOf(city.name));
  byId("kicker").textContent = `Week ${week.id} · as known on ${market.asOf}`;
  refill(byId("lede"), lede(market));
  byId("unit").textContent = market.unit;
  byId("warning").hidden = !market.warning;
  for (const notice of byId("app").querySelectorAll("[data-run-notice]")) {
    notice.hidden = Boolean(market.warning);
  }
  refill(byId("warning"), `${market.warning} `, html("a", { href: "#quality" }, "See more."));
  byId("scatter-title").textContent = market.claims.chart;
  byId("scatter-note").textContent = market.claims.chartNote;
  byId("basis").textContent = market.isMoney && market.claims.basis === "set" ? "at set elasticity" : "";
  for (const block of byId("app").querySelectorAll("[data-claims]")) {
    block.hidden = index.claims[block.dataset.claims] !== market.claims;
  }
  const blocks = [...document.querySelectorAll("[data-model]")];
  for (const block of blocks) block.hidden = block.dataset.model !== market.model;
  for (const line of document.querySelectorAll("[data-no-model]")) {
    line.hidden = blocks.some((block) => !block.hidden);
  }
  plots.clear();
  drawCharts();
  drawMovers(market);
  drawBuried(market, city);
}

/** Make the whole page agree with an address, and say what of it this report does not have. */
function show(address) {
  const { city, week, missing } = findMarket(index, address);
  if (week !== state.week) showMarket(city, week);
  byId("city").selectedIndex = index.cities.indexOf(city);
  refill(
    byId("week"),
    city.weeks.map(({ id, label }) => new Option(label, id, false, id === week.id)),
  );
  const hotel = state.market.hotels.find(({ id }) => id === address.hotel);
  const [kind, name] = missing ?? (address.hotel && !hotel ? ["hotel", address.hotel] : []);
  byId("missing").hidden = !kind;
  refill(
    byId("missing"),
    `This ${kind === "hotel" ? "ranking" : "report"} has no ${kind} “`,
    html("bdi", {}, name?.slice(0, 160)),
    `”${kind === "week" ? " for this city" : ""}, so another is shown.`,
  );
  showHotel(hotel ?? state.market.hotels[0], Boolean(hotel), Boolean(hotel));
  drawTable(state, panel);
  updateLinks(state);
}

function goTo(section) {
  byId(section).scrollIntoView();
  byId(section).focus({ preventScroll: true });
}

function followAddress() {
  const address = readAddress();
  show(address);
  if (!byId("missing").hidden) return;
  if (SECTIONS.includes(address.section)) goTo(address.section);
  else if (state.isChosen) openInTable(state.hotel, "nearest");
}

function pick() {
  const city = index.cities[byId("city").selectedIndex];
  const week = city.weeks.find(({ id }) => id === byId("week").value)?.id;
  const isSame = city === state.city;
  // Another city opens on its own latest week, unless the reader had picked one.
  const keepsWeek = isSame || state.week.id !== state.city.current;
  show({ city: city.name, week: keepsWeek ? week : null, hotel: isSame && state.isChosen && state.hotel.id });
  writeAddress(state, true);
}

function rearrange(changes) {
  Object.assign(state, { rows: FIRST_ROWS, isOpen: false }, changes);
  drawTable(state, panel);
}

/** `block` is where its row goes on a wide screen. On a phone it goes to the top. */
function openInTable(hotel, block = "center") {
  if (!listed(state).includes(hotel)) state.search = byId("search").value = "";
  choose(hotel, true);
  drawTable(state, panel);
  const row = byId("hotels").querySelector(".chosen");
  row.querySelector("button").focus({ preventScroll: true });
  row.scrollIntoView({ block: isNarrow.matches ? "start" : block });
}

document.body.addEventListener("click", (event) => {
  const { target } = event;
  const { sort, rank, open, section } =
    target.closest("[data-sort], [data-rank], [data-open], [data-section]")?.dataset ?? {};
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
  } else if (section && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    writeAddress(state, true, section);
    goTo(section);
  }
});

byId("more").addEventListener("click", () => {
  const firstNew = state.rows;
  state.rows += MORE_ROWS;
  drawTable(state, panel);
  byId("hotels").querySelectorAll("[data-rank] button")[firstNew].focus();
});

for (const [id, draw] of Object.entries({ scatter: drawScatter, map: drawMap })) {
  listenTo(byId(id), {
    state,
    open: openInTable,
    choose(hotel) {
      choose(hotel, false);
      placeBreakdown(state, panel);
    },
    redraw() {
      draw(state.market);
      pointAt(state.market, state.hotel);
    },
  });
}

byId("search").addEventListener("input", ({ target }) => rearrange({ search: target.value.trim() }));
byId("search").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  const hotels = listed(state);
  if (hotels.length) openInTable(hotels.find(({ id }) => id === state.search) ?? hotels[0]);
});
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
