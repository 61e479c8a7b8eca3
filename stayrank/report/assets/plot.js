// What both charts share: hotels as markers, finding the one under the pointer, and zooming.

const TOP = 10;
const BADGE = 10; // radius of a numbered marker
const MAX_ZOOM = 1024;
const WHOLE = { zoom: 1, x: 0.5, y: 0.5 }; // x and y: the view's centre, as parts of the whole
const plots = new Map(); // for each chart's element: its view, frame, and where hotels are drawn

const viewOf = (chart) => plots.get(chart)?.view ?? WHOLE;
const distance = ([a, b], [c, d]) => Math.hypot(a - c, b - d);

/** The part of a range that a view shows along one axis. */
function visible([low, high], zoom, centre) {
  return [-0.5, 0.5].map((side) => low + (high - low) * (centre + side / zoom));
}

function sizeOf(chart) {
  const width = Math.max(chart.clientWidth, 240);
  return [width, Math.round(clamp(0.72 * width, 290, 420))];
}

const isWithin = ([x, y], [left, right, top, bottom], margin = 0) =>
  x >= left + margin && x <= right - margin && y >= top + margin && y <= bottom - margin;

/** Each of the top ten gets a number: on its spot, or else in the nearest room on a spiral. */
function placeBadges(shown, frame) {
  const badges = new Map();
  const isFree = (spot) =>
    isWithin(spot, frame, BADGE) &&
    [...badges.values()].every((other) => distance(spot, other) > 2 * BADGE + 2);
  for (const [hotel, [x, y]] of shown.filter(([{ rank }]) => rank <= TOP)) {
    let spot = [x, y];
    for (let turn = 10; !isFree(spot); turn++) {
      const [reach, angle] = [5 * Math.sqrt(turn), 2.4 * turn];
      spot = [x + reach * Math.cos(angle), y + reach * Math.sin(angle)];
    }
    badges.set(hotel, spot);
  }
  return badges;
}

/** Draw hotels over a background, the best last. `frame` is left, right, top and bottom. */
function plot(chart, [width, height], frame, background, placed) {
  const shown = [...placed].filter(([, spot]) => isWithin(spot, frame));
  const r = shown.length > 600 ? 2.2 : shown.length > 150 ? 3 : 4.5;
  const badges = placeBadges(shown, frame);
  const [dots, numbers] = [svg("g"), svg("g")];
  for (const [hotel, [cx, cy]] of shown.toReversed()) {
    const [x, y] = badges.get(hotel) ?? [];
    if (!badges.has(hotel)) {
      dots.append(svg("circle", { class: `dot ${tone(hotel.value)}`, cx, cy, r }));
      continue;
    }
    dots.append(svg("line", { class: "leader", x1: cx, y1: cy, x2: x, y2: y }));
    dots.append(svg("circle", { class: "dot top", cx, cy, r: 2.5 }));
    numbers.append(svg("circle", { class: "top badge", cx: x, cy: y, r: BADGE }));
    numbers.append(svg("text", { class: "top", x, y: y + 3.5 }, hotel.rank));
  }
  const attributes = { viewBox: `0 0 ${width} ${height}`, "aria-hidden": true };
  refill(chart, svg("svg", attributes, background, dots, numbers, svg("circle", { class: "ring" })));
  const view = viewOf(chart);
  plots.set(chart, { view, frame, placed, badges, shown: new Map(shown) });
  chart.classList.toggle("zoomed", view.zoom > 1);
  for (const button of chart.parentNode.querySelectorAll("[data-zoom]")) {
    button.ariaDisabled = view.zoom === (button.dataset.zoom > 1 ? MAX_ZOOM : 1);
  }
}

/** Ring a hotel in both charts, and name it under them. */
function pointAt(market, hotel) {
  for (const [chart, { shown, badges }] of plots) {
    const [cx, cy] = badges.get(hotel) ?? shown.get(hotel) ?? [0, 0];
    const r = badges.has(hotel) ? BADGE + 2 : shown.has(hotel) ? 7 : 0;
    filled(chart.querySelector(".ring"), { cx, cy, r }, []);
    const fair = market.isMoney ? `, fair price ${fairPriceOf(market, hotel)}` : "";
    const amounts = `price ${figure(hotel.price, market.pricePlaces)}${fair}, ${market.unit.toLowerCase()}`;
    refill(
      chart.nextElementSibling,
      html("button", { "data-open": hotel.rank }, nameOf(hotel)),
      ` is number ${figure(hotel.rank)}: ${amounts} ${amountOf(market, hotel)}.`,
    );
  }
}

function spotOf(chart, { clientX, clientY }) {
  const toChart = chart.firstChild.getScreenCTM().inverse();
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(toChart);
  return [x, y];
}

/** The numbered marker at a spot, else the hotels on the nearest dot: one building may have many. */
function hotelsAt(chart, spot) {
  const { badges, shown } = plots.get(chart);
  for (const [hotel, at] of badges) if (distance(at, spot) <= BADGE + 1) return [hotel];
  let [nearest, least] = [null, 30];
  for (const at of shown.values()) {
    if (distance(at, spot) < least) [nearest, least] = [at, distance(at, spot)];
  }
  return [...shown.keys()].filter((hotel) => nearest && distance(shown.get(hotel), nearest) < 0.5);
}

/** Zoom by a factor, and move the chart's spot `from` to `to`. */
function moveView(chart, factor, from, to = from) {
  const { view, frame } = plots.get(chart);
  const [left, right, top, bottom] = frame;
  const zoom = clamp(view.zoom * factor, 1, MAX_ZOOM);
  const offset = ([x, y]) => [(x - left) / (right - left) - 0.5, (bottom - y) / (bottom - top) - 0.5];
  const [x, y] = [view.x, view.y].map((centre, axis) => {
    const moved = centre + offset(from)[axis] / view.zoom - offset(to)[axis] / zoom;
    return clamp(moved, 0.5 / zoom, 1 - 0.5 / zoom);
  });
  plots.get(chart).view = { zoom, x, y };
}

/** Zoom with a hotel in the middle or, if it is not on this chart, about the view's own middle. */
function zoomTo(chart, factor, hotel) {
  const { frame, placed } = plots.get(chart);
  const centre = [(frame[0] + frame[1]) / 2, (frame[2] + frame[3]) / 2];
  moveView(chart, factor, placed.get(hotel) ?? centre, centre);
}

/** Let a chart be pointed at, dragged and zoomed. `page` has the page's state and its actions. */
function listenTo(chart, { state, choose, open, redraw }) {
  let [held, hasDragged] = [null, false];
  const zoom = (factor, hotel = plots.get(chart).shown.has(state.hotel) && state.hotel) => {
    zoomTo(chart, factor, hotel);
    redraw();
  };
  chart.parentNode.querySelector(".zoom").addEventListener("click", ({ target }) => {
    if (target.dataset.zoom) zoom(Number(target.dataset.zoom));
  });
  chart.addEventListener("pointerdown", (event) => {
    [held, hasDragged] = [viewOf(chart).zoom > 1 && spotOf(chart, event), false];
    if (held) chart.setPointerCapture(event.pointerId);
  });
  chart.addEventListener("lostpointercapture", () => (held = null));
  chart.addEventListener("pointermove", (event) => {
    const spot = spotOf(chart, event);
    if (held && (hasDragged ||= distance(held, spot) > 5)) {
      moveView(chart, 1, held, spot);
      held = spot;
      redraw();
    } else {
      const hotels = hotelsAt(chart, spot);
      pointAt(state.market, hotels.includes(state.hotel) ? state.hotel : (hotels[0] ?? state.hotel));
    }
  });
  chart.addEventListener("pointerleave", () => pointAt(state.market, state.hotel));
  chart.addEventListener("click", (event) => {
    const hotels = hasDragged ? [] : hotelsAt(chart, spotOf(chart, event));
    if (hotels.length) choose(hotels[(hotels.indexOf(state.hotel) + 1) % hotels.length]);
  });
  const onWheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // a plain wheel scrolls the page
    event.preventDefault();
    moveView(chart, 2 ** clamp(-event.deltaY / 50, -1, 1), spotOf(chart, event));
    redraw();
  };
  chart.addEventListener("wheel", onWheel, { passive: false });
  chart.addEventListener("keydown", (event) => {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    const factor = { "+": 2, "=": 2, "-": 0.5, 0: 0 }[event.key];
    const next = step && state.market.hotels[state.hotel.rank - 1 + step];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Enter") open(state.hotel);
    else if (factor !== undefined) zoom(factor);
    else if (!step) return;
    event.preventDefault();
    if (next) choose(next);
    if (next && !plots.get(chart).shown.has(next)) zoom(1, next);
  });
}
