// What tells size and place: a scale bar on a photograph; on a tube, a ruler, the clock and a map of its length.

const BAR_PX = 160;
const TICK_PX = 200;
const CLOCK = ["12:00", "3:00", "6:00", "9:00"];

const round = (value) => Number(value.toPrecision(4));

/** The largest of 1, 2, 5, 10, 20 and so on that is no more than `most`. */
function tidy(most) {
  const decade = 10 ** Math.floor(Math.log10(most));
  return [5, 2, 1].find((step) => step * decade <= most * 1.000001) * decade;
}

/** Reads the line through `knots`, pairs of from and to, at `value`. */
function interpolate(knots, value) {
  const sorted = knots.toSorted((one, other) => one[0] - other[0]);
  const before = sorted.slice(0, -1).findLastIndex(([from]) => from <= value);
  const [[x0, y0], [x1, y1]] = sorted.slice(Math.max(before, 0));
  return y0 + ((value - x0) * (y1 - y0)) / (x1 - x0);
}

function tick(text, side, pixels) {
  const label = Object.assign(document.createElement("span"), { textContent: text, className: side });
  label.style[side] = `${pixels}px`;
  return label;
}

function* lengthTicks({ view, zoom, window: [left, , across] }) {
  if (!view.placed) return yield tick("No ruler: the scan misses the tube's start", "note");
  const ends = [Math.max(left, 0), Math.min(left + across, view.width)].map((x) => interpolate(view.along, x));
  const [perTick, unit] = view.measure(TICK_PX / zoom);
  const step = tidy(perTick);
  const columns = view.along.map(([x, position]) => [position, x]);
  for (let at = Math.ceil(Math.min(...ends) / step) * step; at <= Math.max(...ends); at += step) {
    yield tick(`${Number(at.toFixed(2))} ${unit}`, "left", (interpolate(columns, at) - left) * zoom);
  }
}

function clockTicks({ view, zoomDown, window: [, top] }) {
  const row = (quarter) => 0.5 + (quarter * view.height) / CLOCK.length;
  return view.margin ? CLOCK.map((text, quarter) => tick(text, "top", (row(quarter) - top) * zoomDown)) : [];
}

function drawScale(bar, { view, zoom }) {
  const [most, unit] = view.measure(BAR_PX / zoom);
  bar.querySelector("span").textContent = `${round(tidy(most))} ${unit}`;
  bar.querySelector("i").style.width = `${(BAR_PX * tidy(most)) / most}px`;
}

export function addRulers(viewer, root) {
  const [bar, ruler] = [root.querySelector(".scale"), root.querySelector(".ruler")];
  const maps = [...root.querySelectorAll(".map")];

  viewer.addEventListener("show", () => {
    bar.hidden = !viewer.view || viewer.view.strip;
    ruler.replaceChildren();
    for (const map of maps) map.toggleAttribute("hidden", Number(map.dataset.view) !== viewer.number);
  });
  viewer.addEventListener("move", () => {
    drawScale(bar, viewer);
    ruler.replaceChildren(...(viewer.view.strip ? lengthTicks(viewer) : []), ...clockTicks(viewer));
    const pane = root.querySelector(".map:not([hidden]) .window");
    pane?.setAttribute("x", viewer.window[0]);
    pane?.setAttribute("width", viewer.window[2]);
  });

  function jump({ buttons, clientX, currentTarget }) {
    const { left, width } = currentTarget.getBoundingClientRect();
    const zoom = viewer.fitted ? viewer.rowsZoom : viewer.zoom;
    if (buttons) viewer.look(((clientX - left) / width) * viewer.view.width, viewer.y, zoom);
  }
  for (const map of maps) for (const kind of ["pointerdown", "pointermove"]) map.addEventListener(kind, jump);
}
