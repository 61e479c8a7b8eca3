// Price against quality, and the map.

const TOP = 10;
const KM_A_DEGREE = 111.2;
const points = new Map(); // for each chart's element, where each hotel is drawn

function roundStep(size) {
  const power = 10 ** Math.floor(Math.log10(size));
  return power * [1, 2, 5, 10].find((k) => k * power >= size);
}

function ticks([low, high], count) {
  const step = roundStep((high - low) / count);
  const first = Math.ceil(low / step);
  const values = Array.from(
    { length: Math.floor(high / step) - first + 1 },
    (_, k) => (first + k) * step,
  );
  return { values, places: clamp(-Math.floor(Math.log10(step)), 0, 10) };
}

function logTicks([low, high], width) {
  const isRoomy = width / Math.log10(high / low) > 150; // pixels for each power of ten
  const values = [];
  for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power++) {
    values.push(...(isRoomy ? [1, 2, 5] : [1]).map((k) => k * 10 ** power));
  }
  return { values: values.filter((v) => v >= low && v <= high), places: low < 1 ? 2 : 0 };
}

function padded([low, high]) {
  const margin = 0.06 * (high - low) || 0.1 * Math.abs(high) || 1;
  return [low - margin, high + margin];
}

const middle = (numbers, share = 0.5) =>
  Float64Array.from(numbers).sort()[Math.round(share * (numbers.length - 1))];

function sizeOf(chart) {
  const width = Math.max(chart.clientWidth, 240);
  return [width, Math.round(clamp(0.72 * width, 290, 420))];
}

/** Draw hotels over a background, the best last so that nothing hides them. */
function plot(chart, [width, height], background, placed) {
  const radius = placed.size > 600 ? 2.2 : placed.size > 150 ? 3 : 4.5;
  const dots = svg("g");
  const badges = new Map(); // the top ten get their numbers, where there is room
  for (const [hotel, [x, y]] of [...placed].filter(([{ rank }]) => rank <= TOP)) {
    if ([...badges.values()].every(([a, b]) => Math.hypot(a - x, b - y) > 14))
      badges.set(hotel, [x, y]);
  }
  const others = [...placed].filter(([hotel]) => !badges.has(hotel)).reverse();
  for (const [hotel, [cx, cy]] of [...others, ...badges]) {
    if (!badges.has(hotel)) {
      const [style, r] = hotel.rank > TOP ? [tone(hotel.value), radius] : ["top", 5];
      dots.append(svg("circle", { class: style, cx, cy, r }));
    } else {
      dots.append(svg("circle", { class: "top", cx, cy, r: 8.5 }));
      dots.append(svg("text", { class: "top", x: cx, y: cy + 3.5 }, hotel.rank));
    }
  }
  const frame = { viewBox: `0 0 ${width} ${height}`, "aria-hidden": true };
  refill(chart, svg("svg", frame, background, dots, svg("circle", { class: "ring" })));
  points.set(chart, placed);
}

function drawScatter(market) {
  const chart = byId("scatter");
  const [width, height] = sizeOf(chart);
  const [left, right, top, bottom] = [52, width - 14, 30, height - 42];
  const quality = (hotel) => hotel.value - hotel.pricePart;
  const prices = extent(market.hotels.map((hotel) => hotel.price));
  const isLog = prices[0] > 0 && prices[1] / prices[0] > 12;
  const [warp, unwarp] = isLog ? [Math.log, Math.exp] : [Number, Number];
  const across = padded(prices.map((price) => warp(price)));
  const up = padded(extent(market.hotels.map(quality)));
  const x = (price) =>
    left + ((warp(price) - across[0]) / (across[1] - across[0])) * (right - left);
  const y = (amount) => bottom - ((amount - up[0]) / (up[1] - up[0])) * (bottom - top);

  const xTicks = isLog ? logTicks(across.map(unwarp), right - left) : ticks(across, width / 70);
  const yTicks = ticks(up, 7);
  const label = (at, level, anchor, text) =>
    svg("text", { x: at, y: level, "text-anchor": anchor }, text);
  const even = Array.from({ length: 201 }, (_, k) =>
    unwarp(across[0] + (k / 200) * (across[1] - across[0])),
  )
    .map((price) => [x(price), y(market.priceWeight * (price - market.medianPrice))])
    .filter(([, level]) => level >= top && level <= bottom);
  const background = [
    ...yTicks.values.flatMap((v) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(v), y2: y(v) }),
      label(left - 6, y(v) + 4, "end", signed(v, yTicks.places)),
    ]),
    ...xTicks.values.map((v) => label(x(v), bottom + 16, "middle", figure(v, xTicks.places))),
    label(12, 18, "start", `↑ Quality, ${market.isMoney ? "in money a night" : "as a score"}`),
    label(right, height - 8, "end", `Price a night${isLog ? ", on a ratio scale" : ""} →`),
    svg("polyline", { class: "even", points: even.join(" ") }),
  ];
  const placed = new Map(
    market.hotels.map((hotel) => [hotel, [x(hotel.price), y(quality(hotel))]]),
  );
  plot(chart, [width, height], background, placed);
}

/** Kilometres east and north of the city's middle, less hotels so far off that they would shrink it. */
function project(hotels) {
  const [north, east] = ["latitude", "longitude"].map((name) => middle(hotels.map((h) => h[name])));
  const squeeze = Math.cos((north * Math.PI) / 180);
  const all = hotels.map((hotel) => [
    hotel,
    (((hotel.longitude - east + 540) % 360) - 180) * squeeze * KM_A_DEGREE,
    (hotel.latitude - north) * KM_A_DEGREE,
  ]);
  const distances = all.map(([, x, y]) => Math.hypot(x, y));
  const reach = Math.max(5 * middle(distances, 0.75), 10);
  return all.filter((_, k) => distances[k] <= reach);
}

function drawMap(market) {
  const chart = byId("map");
  const located = market.hotels.filter((hotel) => Number.isFinite(hotel.latitude));
  chart.parentNode.hidden = !located.length;
  byId("no-map").hidden = !chart.parentNode.hidden;
  if (!located.length) {
    points.delete(chart);
    return;
  }
  const [width, height] = sizeOf(chart);
  const near = project(located);
  const [across, up] = [1, 2].map((axis) => extent(near.map((point) => point[axis])));
  const span = ([low, high]) => Math.max(high - low, 0.5);
  const zoom = Math.min((width - 50) / span(across), (height - 70) / span(up));
  const x = (km) => width / 2 + zoom * (km - (across[0] + across[1]) / 2);
  const y = (km) => height / 2 - zoom * (km - (up[0] + up[1]) / 2);
  const step = roundStep(50 / zoom);
  const side = step * zoom;
  const lines = (length) =>
    Array.from({ length: Math.ceil(length / side) }, (_, k) => 14 + k * side);
  const background = [
    ...lines(width).map((at) => svg("line", { class: "grid", x1: at, x2: at, y2: height })),
    ...lines(height).map((at) =>
      svg("line", { class: "grid", y1: height - at, y2: height - at, x2: width }),
    ),
    svg("line", { class: "range", x1: 14, x2: 14 + side, y1: height - 14, y2: height - 14 }),
    svg(
      "text",
      { x: 18, y: height - 19 },
      step < 1 ? `${figure(1000 * step)} m` : `${figure(step)} km`,
    ),
    svg("text", { x: width - 12, y: 18, "text-anchor": "end" }, "North ↑"),
  ];
  plot(chart, [width, height], background, new Map(near.map(([h, e, n]) => [h, [x(e), y(n)]])));
  const missing = [
    [market.hotels.length - located.length, "without coordinates"],
    [located.length - near.length, "far outside the city"],
  ].flatMap(([count, why]) => (count ? `${counted(count, "hotel")} ${why}` : []));
  byId("map-note").textContent =
    "Drawn to scale from the hotels' coordinates alone." +
    (missing.length ? ` Not shown: ${missing.join(" and ")}.` : "");
}

/** Ring a hotel in both charts, and name it under them. */
function pointAt(market, hotel) {
  for (const [chart, placed] of points) {
    const [cx, cy] = placed.get(hotel) ?? [0, 0];
    const r = placed.has(hotel) ? (hotel.rank > TOP ? 7 : 11) : 0;
    filled(chart.querySelector(".ring"), { cx, cy, r }, []);
    const amounts = `price ${figure(hotel.price, market.pricePlaces)}, ${market.unit.toLowerCase()}`;
    refill(
      chart.nextElementSibling,
      html("button", { "data-open": hotel.rank }, nameOf(hotel)),
      ` is number ${figure(hotel.rank)}: ${amounts} ${signed(hotel.value, market.places)}.`,
    );
  }
}

function hotelNear(chart, event) {
  const picture = chart.firstChild;
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(
    picture.getScreenCTM().inverse(),
  );
  let [found, least] = [null, 30];
  for (const [hotel, [cx, cy]] of points.get(chart)) {
    const distance = Math.hypot(cx - x, cy - y);
    if (distance < least) [found, least] = [hotel, distance];
  }
  return found;
}
