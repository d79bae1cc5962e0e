// A part's page: joins the viewer, the cards, the pen and the decision to the buttons and keys.

import { Cards } from "./cards.js";
import { forecastLabel, settleButtons, trackShown } from "./decision.js";
import { fill, keepDraft } from "./draft.js";
import { addGestures } from "./gestures.js";
import { entered, onKey } from "./keys.js";
import { Pen } from "./pen.js";
import { addRulers } from "./rulers.js";
import { Viewer } from "./viewer.js";

const PAN_PX = 120;
const FINE_PAN_PX = 12;
const ZOOM_STEP = 1.6;

const form = document.querySelector(".findings");
const stage = document.querySelector(".stage");
const contrast = document.getElementById("contrast");
const mayDecide = "draft" in form.dataset;

const viewer = new Viewer(stage);
const cards = new Cards(viewer, form);
const pen = new Pen(viewer, document.getElementById("draw"), (view, points) => {
  const card = cards.add(view, points);
  if (view === viewer.number) cards.highlight(card);
  cards.changed();
});

addRulers(viewer, stage.parentElement);
addGestures(viewer, {
  tap(event) {
    if (!pen.down) return cards.chooseAt(event);
    pen.extend(viewer.view.pointAt(event));
    if (pen.hasLine) pen.finish(); // the second tap gives the crack's other end
  },
  grab: () => pen.down && pen.beginDrag(),
  drag(from, to) {
    if (pen.down) for (const each of [from, to]) pen.extend(viewer.view.pointAt(each));
    else viewer.pan(from.clientX - to.clientX, from.clientY - to.clientY);
  },
  drop: () => pen.hasLine && pen.finish(),
  abandon: () => pen.down && pen.undoDrag(),
});

function stepContrast(steps) {
  contrast.stepUp(steps);
  viewer.contrast = Number((2 ** contrast.value).toPrecision(2));
  document.querySelector(".contrast output").textContent = `×${viewer.contrast}`;
  form.style.setProperty("--contrast", viewer.contrast); // for the pictures of wiped marks
  viewer.redraw();
}

function pan(right, down) {
  const step = pen.down ? FINE_PAN_PX : PAN_PX;
  viewer.pan(right * step, down * step);
}

const buttons = {
  "next-view": () => viewer.next(),
  "zoom-in": () => viewer.zoomBy(ZOOM_STEP),
  "zoom-out": () => viewer.zoomBy(1 / ZOOM_STEP),
  whole: () => viewer.whole(),
  actual: () => viewer.look(viewer.x, viewer.y, 1),
  outlines: ({ currentTarget }) => (currentTarget.ariaPressed = !stage.classList.toggle("bare")),
  rings({ currentTarget }) {
    currentTarget.ariaPressed = viewer.rings = !viewer.rings;
    viewer.redraw();
  },
  draw: () => pen.toggle(),
};
for (const [id, action] of Object.entries(buttons)) document.getElementById(id)?.addEventListener("click", action);
contrast.addEventListener("input", () => stepContrast(0));
viewer.addEventListener("show", () => document.querySelector("#next-view b")?.replaceChildren(viewer.number));

const keys = {
  j: () => cards.step(1),
  k: () => cards.step(-1),
  z: () => cards.step(0),
  c: () => cards.mark("crack"),
  n: () => cards.mark("not"),
  e: () => cards.mark("pore"),
  i: () => cards.mark("wiped"),
  x: () => cards.remove(cards.target),
  m: () => cards.target?.querySelector(".measured input")?.focus(),
  escape: () => pen.cancel(),
  "[": () => stepContrast(-1),
  "]": () => stepContrast(1),
  arrowleft: () => pan(-1, 0),
  arrowright: () => pan(1, 0),
  arrowup: () => pan(0, -1),
  arrowdown: () => pan(0, 1),
  pageup: () => viewer.pan(-0.9 * stage.clientWidth, 0),
  pagedown: () => viewer.pan(0.9 * stage.clientWidth, 0),
};
onKey((key) => {
  const action = key === " " && pen.down ? () => pen.extend([viewer.x, viewer.y]) : keys[key];
  action?.();
  return Boolean(action);
});

const start = JSON.parse(form.dataset.start);
fill(form, cards, mayDecide ? keepDraft(form, start) : start);
if (cards.all.length) cards.choose(cards.all[0], { frame: false });
else viewer.next();
if (viewer.view?.strip) cards.step(0);
document.querySelector(".scroll").scrollTo(0, 0);

if (mayDecide) {
  settleButtons(form, viewer);
  trackShown(form, viewer);
  forecastLabel(form);
  // Keys at a person's pace may yet be a reader's. The station knows whether they spell a part's id.
  form.addEventListener("formdata", ({ formData }) => formData.set("typed", entered));
  // A line that is still being drawn belongs to the decision, or to its draft.
  form.addEventListener("submit", () => pen.finish());
  addEventListener("pagehide", () => pen.finish());
}
