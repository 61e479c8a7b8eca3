// The city, week, hotel and section, as the page's address keeps them.

const SECTIONS = [...document.querySelectorAll("main > section")].map(({ id }) => id);

/** A bare `#model`, which links have where scripts are off, names a section too. */
function readAddress() {
  const text = location.hash.slice(1);
  const named = SECTIONS.includes(text) ? { section: text } : text;
  return Object.fromEntries(new URLSearchParams(named));
}

function addressOf({ city, week, hotel, isChosen }, section) {
  const parts = { city: city.name, week: week.id, hotel: isChosen && hotel.id, section };
  return `#${new URLSearchParams(Object.entries(parts).filter(([, part]) => part))}`;
}

/** Links to sections carry the rest of the address, so that a copied one holds. */
function updateLinks(state) {
  for (const link of document.querySelectorAll("a[href^='#']")) {
    link.dataset.section ??= link.hash.slice(1);
    link.href = addressOf(state, link.dataset.section);
  }
}

/** With `isStep`, Back returns to the address before. */
function writeAddress(state, isStep, section) {
  const address = addressOf(state, section);
  if (address !== location.hash) history[isStep ? "pushState" : "replaceState"](null, "", address);
  updateLinks(state);
}

/** The city and week that an address asks for or, with a reason, those shown in their place. */
function findMarket({ cities, opening }, address) {
  const name = address.city?.trim().toLowerCase();
  const asked = cities.find((city) => city.name.toLowerCase() === name);
  const city = asked ?? cities[opening];
  const weekOf = (wanted) => city.weeks.find(({ id }) => id === wanted);
  const week = weekOf(address.week?.toUpperCase());
  const missing =
    name && !asked ? ["city", address.city] : address.week && !week ? ["week", address.week] : null;
  return { city, week: week ?? weekOf(city.current), missing };
}
