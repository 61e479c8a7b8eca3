// Fair price against price, and the map.

const KM_A_DEGREE = 111.2;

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

/** An axis over some numbers, on a ratio scale if they are far apart. `gap` is between ticks. */
function axis(numbers, zoom, centre, [start, end], gap) {
  const [least, most] = extent(numbers);
  const isLog = least > 0 && most / least > 12;
  const [warp, unwarp] = isLog ? [Math.log, Math.exp] : [Number, Number];
  const [low, high] = visible(padded([warp(least), warp(most)]), zoom, centre);
  const [range, length] = [[unwarp(low), unwarp(high)], Math.abs(end - start)];
  return {
    isLog,
    at: (number) => start + ((warp(number) - low) / (high - low)) * (end - start),
    along: (share) => unwarp(low + share * (high - low)),
    ...(isLog && high - low > 1.7 ? logTicks(range, length) : ticks(range, length / gap)),
  };
}

/** A hotel's height is its fair price or, without money, its score. The dashed line is no value. */
function drawScatter({ hotels, claims, isMoney }) {
  const chart = byId("scatter");
  const [view, [width, height]] = [viewOf(chart), sizeOf(chart)];
  const frame = [52, width - 14, 44, height - 42];
  const [left, right, top, bottom] = frame;
  const heightOf = (hotel) => (isMoney ? hotel.fair : hotel.value);
  const prices = hotels.map(({ price }) => price);
  const x = axis(prices, view.zoom, view.x, [left, right], 70);
  const y = axis(hotels.map(heightOf), view.zoom, view.y, [bottom, top], 45);

  const label = (across, down, anchor, text) =>
    svg("text", { x: across, y: down, "text-anchor": anchor }, text);
  const line = Array.from({ length: 201 }, (_, k) => x.along(k / 200))
    .map((price) => [x.at(price), y.at(isMoney ? price : 0)])
    .filter((spot) => isWithin(spot, frame));
  const background = [
    ...y.values.flatMap((v) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y.at(v), y2: y.at(v) }),
      label(left - 6, y.at(v) + 4, "end", (isMoney ? figure : signed)(v, y.places)),
    ]),
    ...x.values.map((v) => label(x.at(v), bottom + 16, "middle", figure(v, x.places))),
    label(12, 26, "start", `↑ ${claims.axis}${y.isLog ? ", on a ratio scale" : ""}`),
    label(right, height - 8, "end", `Price a night${x.isLog ? ", on a ratio scale" : ""} →`),
    svg("polyline", { class: "even", points: line.join(" ") }),
  ];
  const placed = new Map(hotels.map((hotel) => [hotel, [x.at(hotel.price), y.at(heightOf(hotel))]]));
  plot(chart, [width, height], frame, background, placed);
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
    plots.delete(chart);
    return;
  }
  const [view, [width, height]] = [viewOf(chart), sizeOf(chart)];
  const near = project(located);
  const [across, up] = [1, 2].map((side) => extent(near.map((point) => point[side])));
  const span = ([low, high]) => Math.max(high - low, 0.5);
  const zoom = view.zoom * Math.min((width - 50) / span(across), (height - 90) / span(up));
  const x = (km) =>
    width * (0.5 - (view.x - 0.5) * view.zoom) + zoom * (km - (across[0] + across[1]) / 2);
  const y = (km) => height * (0.5 + (view.y - 0.5) * view.zoom) - zoom * (km - (up[0] + up[1]) / 2);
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
    svg("text", { x: 12, y: 26 }, "↑ North"),
  ];
  const placed = new Map(near.map(([hotel, east, north]) => [hotel, [x(east), y(north)]]));
  plot(chart, [width, height], [0, width, 0, height], background, placed);
  const missing = [
    [market.hotels.length - located.length, "without coordinates"],
    [located.length - near.length, "far outside the city"],
  ].flatMap(([count, why]) => (count ? `${counted(count, "hotel")} ${why}` : []));
  byId("map-note").textContent =
    "Drawn to scale from the hotels' coordinates alone. Zoom in, then drag." +
    (missing.length ? ` Not shown: ${missing.join(" and ")}.` : "");
}
