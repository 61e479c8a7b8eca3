// One hotel's breakdown, and the movers.

const PRICE_SOURCES = {
  rate: "on offer",
  list: "as listed",
  estimated: "estimated from its class",
};
const MOVERS = 5;
const BURIED = 5;
const CONTENDERS = 20; // a move counts only if it starts or ends this high

const idOf = ({ id }) => ` (id\u00a0${id})`;
const nameOf = (hotel) =>
  html("bdi", {}, hotel.name, hotel.hasNamesake && html("span", { class: "id" }, idOf(hotel)));
// Beyond the prices that the model has seen, `beyond` has words for the fair price and the value.
const fairPriceOf = (market, hotel) => hotel.beyond?.[0] ?? figure(hotel.fair, market.pricePlaces);
const amountOf = (market, hotel) => hotel.beyond?.[1] ?? signed(hotel.value, market.places);
const placeOf = (city) => html("bdi", {}, /^\d+$/.test(city) ? `city ${city}` : city);
const starsOf = (hotel) => (hotel.stars === null ? "" : `${hotel.stars}★`);
const likelyRank = ({ best, worst }, dash = "–") =>
  best === worst ? figure(best) : `${figure(best)}${dash}${figure(worst)}`;
const amountCell = (market, amount) => html("td", { class: "n" }, signed(amount, market.places));

function moveOf(market, hotel) {
  if (!market.since || hotel.move === 0) return "";
  if (hotel.move === null) return html("span", { class: "faint" }, "new");
  const [style, arrow, word] = hotel.move > 0 ? ["gain", "▲", "up"] : ["loss", "▼", "down"];
  const places = figure(Math.abs(hotel.move));
  const attributes = { class: style, role: "img", "aria-label": `${word} ${places}` };
  return html("span", attributes, `${arrow} ${places}`);
}

/** The five parts as steps that lead from zero to the total. */
function waterfall(market, hotel, parts) {
  let total = 0;
  const steps = Object.entries(parts).map(([part, label]) => {
    const amount = hotel[`${part}Part`];
    return { part, label, amount, from: total, to: (total += amount) };
  });
  const scale = extent([0, ...steps.map((step) => step.to)]);
  const row = ({ part, label, amount, from, to }, style = "") =>
    html(
      "tr",
      { class: style },
      html("td", {}, label),
      html("td", { class: "picture" }, bar(scale, from, to)),
      !amount && market.unknownParts?.includes(part)
        ? html("td", { class: "n faint" }, "no data")
        : amountCell(market, amount),
    );
  const sum = { label: market.unit, amount: hotel.value, from: 0, to: hotel.value };
  return html(
    "table",
    { id: "parts" },
    steps.map((step) => row(step)),
    row(sum, "total"),
  );
}

function featureRow(market, [feature, level, amount]) {
  const chance = () =>
    level >= 0.9 ? "yes" : level <= 0.1 ? "no" : `${figure(100 * level)}% likely`;
  const text = level === null ? "unknown" : market.isFlag[feature] ? chance() : String(level);
  const detail = level !== "" && html("small", {}, `(${text})`);
  const name = html("td", {}, market.featureNames[feature], " ", detail);
  return html("tr", {}, name, amountCell(market, amount));
}

function pastOf(market, hotel) {
  if (!market.since) return "";
  if (hotel.move === null) return " It is new in this ranking.";
  return hotel.move ? ` It was number ${figure(hotel.was)} last time.` : " It has kept its place.";
}

function drawBreakdown(panel, market, hotel, parts) {
  const { places, pricePlaces } = market;
  const source = { ...PRICE_SOURCES, recent: market.claims.recent }[hotel.priceSource];
  const price = `${figure(hotel.price, pricePlaces)} a night, ${source}`;
  const fair = market.isMoney && `fair price ${fairPriceOf(market, hotel)}`;
  const facts = [starsOf(hotel), price, fair, "bookings" in hotel && counted(hotel.bookings, "booking")];
  refill(
    panel,
    html(
      "p",
      { class: "kicker" },
      `Number ${figure(hotel.rank)} of ${figure(market.hotels.length)}`,
    ),
    html("h3", {}, nameOf(hotel)),
    html("p", { class: "faint" }, facts.filter(Boolean).join(" · ")),
    html(
      "p",
      { class: "headline" },
      html("b", { class: hotel.value < 0 ? "loss" : "gain" }, amountOf(market, hotel)),
      ` ${market.isMoney ? "a night " : ""}against the typical hotel`,
      market.claims.beside && html("small", {}, market.claims.beside),
    ),
    html(
      "p",
      { class: "faint" },
      `With 90% confidence, ${signed(hotel.low, places)} to ${signed(hotel.high, places)} `,
      `and rank ${likelyRank(hotel, " to ")}.${pastOf(market, hotel)}`,
      hotel.bookings === 0 && market.claims.unbooked,
    ),
    html("h4", {}, "Where that comes from"),
    waterfall(market, hotel, parts),
    hotel.features?.length > 0 && [
      html("h4", {}, "Main features, against the city's average"),
      html(
        "table",
        { id: "features" },
        hotel.features.map((feature) => featureRow(market, feature)),
      ),
    ],
    html("small", {}, `${parts.rest} is ${market.claims.rest}`),
    html("small", {}, "Amounts are rounded. Hotel id: ", html("bdi", {}, hotel.id)),
  );
}

function drawMovers(market) {
  const note = (text) => html("p", { class: "note" }, text);
  if (!market.since) {
    refill(byId("movers"), note("There is no earlier ranking to compare this one with."));
    return;
  }
  const moved = market.hotels
    .filter((hotel) => hotel.move && Math.min(hotel.rank, hotel.was) <= CONTENDERS)
    .sort((a, b) => Math.abs(b.move) - Math.abs(a.move));
  const row = (hotel) =>
    html(
      "tr",
      {},
      html("td", {}, html("button", { "data-open": hotel.rank }, nameOf(hotel))),
      html("td", { class: "n faint" }, `${figure(hotel.was)} → ${figure(hotel.rank)}`),
      html("td", { class: "n" }, moveOf(market, hotel)),
    );
  const list = (title, sign) => {
    const rows = moved
      .filter((hotel) => sign * hotel.move > 0)
      .slice(0, MOVERS)
      .map(row);
    const body = rows.length ? html("table", { class: "plain" }, rows) : note("None.");
    return html("div", {}, html("h3", {}, title), body);
  };
  refill(
    byId("movers"),
    note(
      `The largest moves into, out of or within the top ${CONTENDERS} since the run of ${market.since}.`,
    ),
    html("div", { class: "pair" }, list("Climbed", 1), list("Fell", -1)),
  );
}

/** Those of a city's buried hotels that this ranking has above its typical hotel. */
function drawBuried(market, { name, buried = [] }) {
  if (!byId("buried")) return;
  byId("buried").hidden = !market.claims.isSearches;
  const rows = buried.flatMap(([id, shown, ours, searches]) => {
    const hotel = market.hotels.find((hotel) => hotel.id === id && hotel.value > 0);
    if (!hotel) return [];
    const button = html("button", { "data-open": hotel.rank }, nameOf(hotel));
    return html(
      "tr",
      {},
      html("td", {}, button, html("small", {}, `in ${figure(searches)} searches`)),
      [shown, ours].map((place) => html("td", { class: "n" }, figure(place))),
    );
  });
  const heads = ["Site's place", "Our place"].map((text) => html("th", { class: "n" }, text));
  refill(
    byId("buried"),
    html("h3", {}, "Good hotels that the site buries in ", placeOf(name)),
    html(
      "p",
      { class: "note" },
      "Those usually shown in the second half of a list that stayrank would put in its first quarter.",
      !rows.length && " None here was shown so in five searches or more.",
    ),
    rows.length > 0 &&
      html(
        "table",
        { class: "plain" },
        html("thead", {}, html("tr", {}, html("th", {}, "Hotel"), heads)),
        html("tbody", {}, rows.slice(0, BURIED)),
      ),
  );
}
