// The ranking's table. It holds only the rows asked for, so its cost does not grow with the city.

const FIRST_ROWS = 15;
const MORE_ROWS = 100;
const LARGEST_FIRST = ["move", "stars", "fair", "value"];
const isNarrow = matchMedia("(max-width: 62rem)");
const collator = new Intl.Collator(undefined, { numeric: true });

// Letters that Unicode does not split into a plain one and a mark.
const PLAIN = { đ: "d", ð: "d", ħ: "h", ı: "i", ł: "l", ø: "o", ß: "ss", æ: "ae", œ: "oe", þ: "th" };

/** Text as it is typed in a hurry: lower case, with no accents or apostrophes. */
const folded = (text) =>
  text
    .replace(/['’‘ʼ`´]/g, "")
    .normalize("NFKD")
    .toLowerCase()
    .replace(/\p{M}/gu, "")
    .replace(/\P{ASCII}/gu, (letter) => PLAIN[letter] ?? letter)
    .replace(/\p{P}/gu, " ");

/** The hotels whose name, id or whole label has every word sought, in order. Unknowns go last. */
function listed({ market, search, sort, direction }) {
  const words = folded(search).split(/\s+/);
  const matches = (hotel) => {
    hotel.texts ??= [hotel.name, hotel.id, hotel.name + idOf(hotel)].map(folded);
    const texts = words.includes("id") ? hotel.texts : hotel.texts.slice(0, 2);
    return texts.some((text) => words.every((word) => text.includes(word)));
  };
  const compare = sort === "name" ? collator.compare : (a, b) => a - b;
  const key = (hotel) => (sort === "value" ? -hotel.rank : hotel[sort]); // values are rounded
  return market.hotels
    .filter((hotel) => !search || matches(hotel))
    .sort((a, b) => (key(a) === null) - (key(b) === null) || direction * compare(key(a), key(b)));
}

function hotelRow(market, hotel) {
  const cell = (style, ...children) => html("td", { class: style }, ...children);
  const picture = () => bar(market.scale, 0, hotel.value, [hotel.low, hotel.high]);
  const brief = [starsOf(hotel), `likely ${likelyRank(hotel)}`].filter(Boolean).join(" · ");
  const rough = hotel.priceSource === "estimated" ? "≈" : "";
  return html(
    "tr",
    { "data-rank": hotel.rank },
    cell("rank", figure(hotel.rank)),
    market.since && cell("move", moveOf(market, hotel)),
    cell("hotel", html("button", {}, nameOf(hotel)), html("small", {}, brief)),
    cell("n class", starsOf(hotel)),
    cell("n price", rough + figure(hotel.price, market.pricePlaces)),
    market.isMoney && cell("n fair", fairPriceOf(market, hotel)),
    cell("n value", amountOf(market, hotel), picture()),
    cell("spread", picture()),
    cell("n likely", likelyRank(hotel)),
  );
}

/** Mark the chosen row, and put the breakdown beside the table or, on a phone, under that row. */
function placeBreakdown({ hotel, isOpen }, panel) {
  const table = byId("hotels");
  byId("side").append(panel);
  table.querySelector(".opened")?.remove();
  for (const row of table.querySelectorAll("[data-rank]")) {
    const isChosen = Number(row.dataset.rank) === hotel.rank && (isOpen || !isNarrow.matches);
    row.classList.toggle("chosen", isChosen);
    row.querySelector("button").setAttribute("aria-expanded", isChosen);
    if (isChosen && isNarrow.matches) {
      const colspan = [...row.cells].filter((cell) => cell.offsetWidth).length;
      row.after(html("tr", { class: "opened" }, html("td", { colspan }, panel)));
    }
  }
}

function drawTable(state, panel) {
  const table = byId("hotels");
  const hotels = listed(state);
  const shown = hotels.slice(0, state.rows);
  // A hotel picked from a chart or the movers joins the rows, however far down it is.
  if (state.isOpen && hotels.indexOf(state.hotel) >= state.rows) shown.push(state.hotel);
  refill(
    table.tBodies[0],
    shown.map((hotel) => hotelRow(state.market, hotel)),
  );
  table.querySelector("th.move").hidden = !state.market.since;
  table.querySelector("th.fair").hidden = !state.market.isMoney;
  for (const button of table.tHead.querySelectorAll("button")) {
    const order = state.direction > 0 ? "ascending" : "descending";
    if (button.dataset.sort === state.sort) button.parentNode.setAttribute("aria-sort", order);
    else button.parentNode.removeAttribute("aria-sort");
  }
  byId("count").textContent = hotels.length
    ? `${figure(shown.length)} of ${counted(hotels.length, "hotel")}`
    : "No hotel matches";
  byId("more").hidden = shown.length === hotels.length;
  byId("more").textContent = `Show ${Math.min(hotels.length - shown.length, MORE_ROWS)} more`;
  placeBreakdown(state, panel);
}
