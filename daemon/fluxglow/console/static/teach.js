// Setting up a view: two points for the scale, the part's outline, and the zones, all drawn on one picture.

const main = document.querySelector("main");
const svg = main.querySelector("svg");
const drawn = JSON.parse(main.dataset.drawn);
const field = main.querySelector("[name=drawn]"); // absent for whoever may only look
const { width, height } = svg.viewBox.baseVal;
const HANDLE_PX = 9; // on the screen, at any zoom

let drawing = null; // the points that a tap adds to
let chosen = null; // the points of the shape that is being corrected
let corner = -1;
let dragging = false;

const kindOf = (zone) => (zone.ignore ? "ignored" : zone.covered_by ? "covered" : "zone");
const shapes = () => [
  ...drawn.outline.map((points) => ({ points, kind: "ring" })),
  ...drawn.zones.map((zone) => ({ points: zone.polygon_px, kind: kindOf(zone), zone })),
  { points: drawn.scale, kind: "scale" },
];

function element(name, attributes) {
  const made = document.createElementNS(svg.namespaceURI, name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  return made;
}

function handle([cx, cy], kind, take) {
  const r = (HANDLE_PX * (kind === "middle" ? 0.6 : 1) * width) / svg.clientWidth;
  const made = element("circle", { cx, cy, r, class: kind });
  made.onpointerdown = (event) => {
    if (drawing) return;
    event.stopPropagation();
    corner = take();
    dragging = true;
    svg.setPointerCapture(event.pointerId);
    paint();
  };
  return made;
}

/** A corner is dragged by its handle, and the middle of a side becomes a new corner. */
function handlesOf(points) {
  const corners = points.map((point, at) => handle(point, at === corner ? "corner chosen" : "corner", () => at));
  if (drawing || points === drawn.scale) return corners;
  const middles = points.map(([x, y], at) => {
    const [nextX, nextY] = points[(at + 1) % points.length];
    const middle = [Math.round((x + nextX) / 2), Math.round((y + nextY) / 2)];
    return handle(middle, "middle", () => (points.splice(at + 1, 0, middle), at + 1));
  });
  return [...middles, ...corners];
}

function paint() {
  const lines = shapes().map(({ points, kind }) => {
    const open = points === drawing || kind === "scale";
    const line = element(open ? "polyline" : "polygon", { points: points.join(" "), class: kind });
    line.onpointerdown = () => drawing || choose(points);
    return line;
  });
  svg.querySelector("g").replaceChildren(...lines, ...(chosen && field ? handlesOf(chosen) : []));
  if (!field) return;
  const polygon = chosen && chosen !== drawn.scale;
  const shown = { finish: drawing && polygon, removePoint: !drawing && polygon && corner >= 0 && chosen.length > 3, removeShape: polygon };
  for (const [name, show] of Object.entries(shown)) main.querySelector(`[data-do=${name}]`).hidden = !show;
  main.querySelector("#told").textContent = drawing
    ? `Tap ${polygon ? "its corners in turn, and then Finish" : "the two points"}.`
    : "Tap a shape to correct it. Drag a corner, or the middle of a side.";
  // A shape that is left with under three corners has no area.
  const whole = (points) => points.length >= 3;
  const zones = drawn.zones.filter((zone) => whole(zone.polygon_px));
  field.value = JSON.stringify({ scale: drawn.scale, outline: drawn.outline.filter(whole), zones });
}

function choose(points) {
  [chosen, corner] = [points, -1];
  paint();
}

function listZones() {
  const rows = drawn.zones.map((zone) => {
    const row = main.querySelector("template").content.firstElementChild.cloneNode(true);
    row.querySelector(".kind").textContent = { zone: "Zone", ignored: "Ignored area", covered: "Covered area" }[kindOf(zone)];
    for (const label of row.querySelectorAll("[data-for]")) if (!zone[label.dataset.for]) label.remove();
    for (const input of row.querySelectorAll("input")) {
      const [table, key] = input.dataset.limit ? [zone.limits, input.dataset.limit] : [zone, input.dataset.field];
      input.value = table[key] ?? "";
      input.oninput = () => {
        table[key] = input.type === "number" ? input.valueAsNumber : input.value;
        paint();
      };
      input.onfocus = () => drawing || choose(zone.polygon_px);
    }
    return row;
  });
  main.querySelector(".zones")?.replaceChildren(...rows);
}

function begin(points) {
  drawing = points;
  choose(points);
  return points;
}

function remove(points) {
  drawn.outline = drawn.outline.filter((ring) => ring !== points);
  drawn.zones = drawn.zones.filter((zone) => zone.polygon_px !== points);
  drawing = chosen = null;
  listZones();
}

function addZone(fields) {
  drawn.zones.push({ name: "", polygon_px: begin([]), ...fields });
  listZones();
}

const actions = {
  scale: () => (drawn.scale = begin([])),
  outline: () => (drawn.outline = [begin([])]),
  hole: () => drawn.outline.push(begin([])),
  noOutline: () => ([drawn.outline, drawing, chosen] = [[], null, null]),
  zone: () => addZone({ limits: {} }),
  ignored: () => addZone({ ignore: true }),
  covered: () => addZone({ covered_by: location.pathname.endsWith("/1") ? 2 : 1 }),
  finish: () => (drawing.length < 3 ? remove(drawing) : (drawing = null)),
  removePoint: () => (chosen.splice(corner, 1), (corner = -1)),
  removeShape: () => remove(chosen),
};

main.addEventListener("click", ({ target }) => {
  if (!target.dataset.do) return;
  actions[target.dataset.do]();
  paint();
});

function pointOf({ clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
  const within = (value, size) => Math.min(Math.max(Math.floor(value), 0), size - 1);
  return [within(x, width), within(y, height)];
}

// On a click, so that a finger which scrolls the picture adds no corner.
svg.addEventListener("click", (event) => {
  if (!drawing) return;
  drawing.push(pointOf(event));
  if (drawing === drawn.scale && drawing.length === 2) drawing = null;
  paint();
});
svg.addEventListener("pointermove", (event) => {
  if (!dragging) return;
  chosen[corner] = pointOf(event);
  paint();
});
for (const end of ["pointerup", "pointercancel"]) svg.addEventListener(end, () => (dragging = false));
svg.addEventListener("touchmove", (event) => dragging && event.preventDefault(), { passive: false });

main.querySelector("#zoom").oninput = ({ target }) => {
  svg.style.width = `${100 * target.value}%`;
  paint();
};
addEventListener("resize", paint);
listZones();
choose(drawn.outline[0] ?? null);
