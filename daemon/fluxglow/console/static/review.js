// A part's page: the viewer's controls, marking indications, and drawing missed cracks.

import { onKey } from "./console.js";
import { Viewer } from "./viewer.js";

const PAN_PX = 120;
const FINE_PAN_PX = 12;
const STROKE_STEP_PX = 5;

const viewer = new Viewer(document.querySelector(".viewer"));
const { stage } = viewer;
const list = document.querySelector(".findings ol");
const contrast = document.getElementById("contrast");
const drawButton = document.getElementById("draw");
const lines = new Map(); // from a drawn crack's card to its line
let chosen = null;
let stroke = null;
let drawnCount = list.querySelectorAll(".missed").length;

const viewOf = (card) => card.dataset.view ?? card.querySelector("[data-view]").value;

function boxOf(card) {
  if (card.dataset.box) return card.dataset.box.split(" ").map(Number);
  const { x, y, width, height } = lines.get(card).getBBox();
  return [x, y, width + 1, height + 1];
}

function choose(card, { frame = true } = {}) {
  if (!card) return;
  chosen = card;
  for (const each of document.querySelectorAll(".chosen")) each.classList.remove("chosen");
  card.classList.add("chosen");
  stage.querySelector(`.outline[data-number="${card.dataset.number}"]`)?.classList.add("chosen");
  card.scrollIntoView({ block: "nearest" });
  viewer.show(viewOf(card));
  if (frame && viewer.svg) viewer.frame(boxOf(card));
}

function mark(value) {
  const choice = chosen?.querySelector(`[value=${value}]:enabled`);
  if (!choice) return;
  choice.checked = true;
  // A flaw that may be measured keeps the turn.
  if (value === "not" || !chosen.querySelector(".measured")) choose(chosen.nextElementSibling);
}

function remove(card) {
  if (!card?.querySelector("[data-remove]")) return;
  lines.get(card).remove();
  card.remove();
  chosen = null;
  choose(list.lastElementChild, { frame: false });
}

function extendStroke(point) {
  if (!stroke) {
    const line = document.createElementNS(viewer.svg.namespaceURI, "polyline");
    line.classList.add("drawn");
    stroke = { view: viewer.number, line: viewer.svg.appendChild(line), points: [] };
  }
  const [x, y] = viewer.pixel(point);
  const last = stroke.points.at(-1);
  if (last && Math.hypot(x - last[0], y - last[1]) * viewer.zoom < STROKE_STEP_PX) return;
  stroke.points.push([x, y]);
  stroke.line.setAttribute("points", [stroke.points[0], ...stroke.points].map((p) => p.map((at) => at + 0.5)).join(" "));
}

function setDrawing(on) {
  stage.classList.toggle("drawing", on);
  drawButton.ariaPressed = on;
  if (on || !stroke) return;
  const { view, line, points } = stroke;
  stroke = null;
  if (points.length < 2) return line.remove();
  const card = document.querySelector(".findings template").content.firstElementChild.cloneNode(true);
  drawnCount += 1;
  for (const field of card.querySelectorAll("input")) field.name = field.name.replace("missed", `missed${drawnCount}`);
  card.querySelector("[data-points]").value = points.join(" ");
  card.querySelector("[data-view]").value = view;
  lines.set(list.appendChild(card), line);
  choose(card, { frame: false });
}

const drawing = () => stage.matches(".drawing") && viewer.svg && (stroke?.view ?? viewer.number) === viewer.number;

function setContrast(steps) {
  contrast.stepUp(steps);
  viewer.contrast = Number((2 ** contrast.value).toPrecision(2));
  document.querySelector(".contrast output").textContent = `×${viewer.contrast}`;
  viewer.redraw();
}

function pan(right, down) {
  const step = drawing() ? FINE_PAN_PX : PAN_PX;
  viewer.pan(right * step, down * step);
}

const buttons = {
  "next-view": () => viewer.next(),
  "zoom-in": () => viewer.zoomBy(1.6),
  "zoom-out": () => viewer.zoomBy(1 / 1.6),
  whole: () => viewer.look(0, 0, 0),
  actual: () => viewer.look(viewer.x, viewer.y, 1),
  outlines: ({ currentTarget }) => (currentTarget.ariaPressed = !stage.classList.toggle("bare")),
  draw: () => setDrawing(!stage.matches(".drawing")),
};
for (const [id, action] of Object.entries(buttons)) document.getElementById(id)?.addEventListener("click", action);
contrast.addEventListener("input", () => setContrast(0));

const keys = {
  j: () => choose(chosen?.nextElementSibling ?? chosen),
  k: () => choose(chosen?.previousElementSibling ?? chosen),
  z: () => choose(chosen),
  c: () => mark("crack"),
  n: () => mark("not"),
  x: () => remove(chosen),
  m: () => chosen?.querySelector(".measured input")?.focus(),
  "[": () => setContrast(-1),
  "]": () => setContrast(1),
  arrowleft: () => pan(-1, 0),
  arrowright: () => pan(1, 0),
  arrowup: () => pan(0, -1),
  arrowdown: () => pan(0, 1),
  pageup: () => viewer.pan(-0.9 * stage.clientWidth, 0),
  pagedown: () => viewer.pan(0.9 * stage.clientWidth, 0),
};
onKey((key) => {
  const action = key === " " && drawing() ? () => extendStroke([viewer.x, viewer.y]) : keys[key];
  action?.();
  return Boolean(action);
});

list.addEventListener("click", ({ target }) => {
  const card = target.closest("li");
  if (target.closest("[data-remove]")) remove(card);
  else choose(card, { frame: !target.closest("fieldset") });
});
// A line that is still being drawn belongs to the decision.
list.closest("form").addEventListener("submit", () => drawButton && setDrawing(false), { capture: true });

let grip = null;
stage.addEventListener("pointerdown", (event) => {
  if (!viewer.svg || !event.isPrimary) return;
  grip = event;
  stage.setPointerCapture(event.pointerId);
  if (drawing()) extendStroke(viewer.pointAt(event));
});
stage.addEventListener("pointermove", (event) => {
  if (!grip || !event.isPrimary) return;
  if (drawing()) extendStroke(viewer.pointAt(event));
  else viewer.pan(grip.clientX - event.clientX, grip.clientY - event.clientY);
  grip = event;
});
stage.addEventListener("lostpointercapture", () => {
  grip = null;
  if (stroke?.points.length > 1) setDrawing(false); // after one tap, a second gives the crack's other end
});
stage.addEventListener("wheel", (event) => {
  if (!viewer.svg) return;
  event.preventDefault();
  viewer.zoomBy(event.deltaY < 0 ? 1.25 : 0.8, viewer.pointAt(event));
});

for (const view of viewer.views) {
  const cards = [...list.querySelectorAll(".missed")].filter((card) => viewOf(card) === view.dataset.view);
  cards.forEach((card, index) => lines.set(card, view.querySelectorAll(".drawn")[index] ?? document.createElement("i")));
}
viewer.show(viewer.views[0]?.dataset.view);
choose(list.querySelector(".indication"), { frame: false });
if (chosen && viewer.svg) viewer.look(...boxOf(chosen).slice(0, 2));
document.querySelector(".scroll").scrollTo(0, 0);
