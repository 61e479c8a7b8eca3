// What guests say of one hotel, against its rivals.

const VERDICTS = { 1: ["gain", "praised"], "-1": ["loss", "complaints"] };
const TRENDS = { 1: ["gain", "▲ better"], 0: ["faint", "steady"], "-1": ["loss", "▼ worse"] };

/** The median score of the city's other hotels that enough reviews judge on one aspect. */
function rivalsScore(hotels, id, aspect) {
  const scores = hotels
    .filter(([other, cells]) => other !== id && cells[aspect])
    .map(([, cells]) => cells[aspect][0])
    .sort((a, b) => a - b);
  const half = (scores.length - 1) / 2;
  return scores.length ? (scores[Math.floor(half)] + scores[Math.ceil(half)]) / 2 : null;
}

function aspectRow(name, [score, reviews, verdict, trend], rivals) {
  const worded = ([style, words]) => html("span", { class: style }, words);
  const basis = html("small", {}, `(${figure(reviews)}) `, verdict !== 0 && worded(VERDICTS[verdict]));
  return html(
    "tr",
    {},
    html("td", {}, name, " ", basis),
    html("td", { class: "n" }, signed(score, 2)),
    html("td", { class: "n faint" }, signed(rivals, 2)),
    html("td", { class: "n" }, worded(TRENDS[trend] ?? ["faint", "–"])),
  );
}

/** Add to a hotel's breakdown. A city has no `opinions` if too few of its hotels are reviewed. */
function drawAspects(panel, { opinions }, hotel) {
  if (!opinions) return;
  const { names, before, hotels } = opinions;
  const [, cells, quotes] = hotels.find(([id]) => id === hotel.id) ?? [];
  panel.append(html("h4", {}, "What guests say"));
  if (!cells) {
    panel.append(html("small", {}, "Too few recent reviews to say."));
    return;
  }
  const heads = ["This hotel", "Rivals", "Trend"].map((text) => html("th", { class: "n" }, text));
  const rows = cells.map(
    (cell, k) => cell && aspectRow(names[k], cell, rivalsScore(hotels, hotel.id, k)),
  );
  panel.append(
    html(
      "table",
      { id: "aspects" },
      html("thead", {}, html("tr", {}, html("th", {}, "Aspect (reviews)"), heads)),
      html("tbody", {}, rows),
    ),
    ...quotes.map((quote) => html("blockquote", {}, html("q", { dir: "auto" }, quote))),
    html(
      "small",
      {},
      `From −1 (complaints) to +1 (praise), in reviews before ${before}. Rivals is the median of `,
      "the city's other hotels. The trend compares the last year with the two before it.",
    ),
  );
}
