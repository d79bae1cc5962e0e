// The list of indications and drawn cracks. The chosen card is always of the view that is on the stage.

import { polyline } from "./pen.js";

const REACH_PX = 24; // how far from an outline a gloved tap may land

const viewOf = (card) => Number(card.dataset.view);
const boxOf = (card) => card.dataset.box.split(" ").map(Number);

function boxRound(points) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  return { x, y, width: Math.max(...xs) - x + 1, height: Math.max(...ys) - y + 1 };
}

function lengthOf(points, view) {
  const steps = points.slice(1).map(([x, y], n) => Math.hypot(x - points[n][0], (y - points[n][1]) * view.aspect));
  const [length, unit] = view.measure(steps.reduce((sum, step) => sum + step));
  return `${length.toFixed(unit === "mm" ? 2 : 0)} ${unit}`;
}

export class Cards {
  chosen = null;
  drawn = 0;

  constructor(viewer, form) {
    Object.assign(this, { viewer, form, list: form.querySelector("ol.cards") });
    viewer.addEventListener("show", () => {
      const here = (card) => viewOf(card) === viewer.number;
      if (!this.chosen || !here(this.chosen)) this.highlight(this.all.find(here));
    });
    this.list.addEventListener("click", ({ target }) => {
      const card = target.closest("li");
      if (target.closest("[data-remove]")) this.remove(card);
      else if (card) this.choose(card, { frame: !target.closest("fieldset") });
    });
  }

  get all() {
    return [...this.list.children];
  }

  shapesOf(card) {
    return this.viewer.stage.querySelectorAll(`[data-card="${card.id}"]`);
  }

  highlight(card) {
    this.chosen = card ?? null;
    for (const each of document.querySelectorAll(".chosen")) each.classList.remove("chosen");
    for (const each of card ? [card, ...this.shapesOf(card)] : []) each.classList.add("chosen");
    this.reveal(card);
  }

  reveal(element) {
    // On a phone the whole page would scroll, and the heading with it.
    const pane = this.list.closest(".scroll");
    if (pane.scrollHeight > pane.clientHeight) element?.scrollIntoView({ block: "nearest" });
  }

  choose(card, { frame = true } = {}) {
    if (!card) return;
    this.highlight(card);
    this.viewer.show(viewOf(card));
    if (frame || !this.viewer.inSight(boxOf(card))) this.viewer.frame(boxOf(card));
  }

  step(by) {
    this.choose(this.all[this.all.indexOf(this.chosen) + by] ?? this.chosen);
  }

  /** Of the outlines near a tap, the nearest; of those that hold it, the smallest. */
  chooseAt({ clientX: x, clientY: y }) {
    const near = [...this.viewer.view.svg.querySelectorAll("[data-card]")].map((shape) => {
      const frame = shape.querySelector("rect") ?? shape;
      const { left, right, top, bottom, width, height } = frame.getBoundingClientRect();
      const distance = Math.hypot(Math.max(left - x, x - right, 0), Math.max(top - y, y - bottom, 0));
      return { id: shape.dataset.card, distance, area: width * height };
    });
    const [best] = near.sort((one, other) => one.distance - other.distance || one.area - other.area);
    if (best?.distance <= REACH_PX) this.highlight(document.getElementById(best.id));
  }

  /** The chosen card, for a key to act on. If it is out of sight, the key only brings it back. */
  get target() {
    if (this.chosen && this.viewer.inSight(boxOf(this.chosen))) return this.chosen;
    this.choose(this.chosen);
    return null;
  }

  changed() {
    this.form.dispatchEvent(new Event("input"));
  }

  mark(value) {
    const choice = this.target?.querySelector(`[value=${value}]:enabled`);
    if (!choice) return;
    choice.checked = choice.type === "radio" || !choice.checked;
    this.reveal(choice.parentElement);
    this.changed();
    // A tube's flaw is often measured, so it keeps the turn.
    if (value === "not" || !this.chosen.querySelector(".keeps-turn")) this.choose(this.chosen.nextElementSibling);
  }

  /** A card for a drawn crack. Its fields' names start with `key`. */
  add(number, points, key = `missed${this.drawn + 1}`) {
    this.drawn = Math.max(this.drawn, Number(key.replace("missed", "")));
    const card = this.form.querySelector("template").content.firstElementChild.cloneNode(true);
    const [view, box] = [this.viewer.viewFor(number), boxRound(points)];
    card.id = key;
    Object.assign(card.dataset, { view: number, box: Object.values(box).join(" ") });
    for (const field of card.querySelectorAll("input")) field.name = field.name.replace("missed", key);
    card.querySelector(`[name=${key}]`).value = points.join(" ");
    card.querySelector(`[name=${key}-view]`).value = number;
    card.querySelector(".where").textContent = `view ${number}`;
    if (view) {
      card.querySelector(".length").textContent = lengthOf(points, view);
      card.querySelector("img").src = `${view.source}/crop.png?${new URLSearchParams(box)}`;
      polyline(view, points).dataset.card = key;
    }
    return this.list.appendChild(card);
  }

  remove(card) {
    if (!card?.querySelector("[data-remove]")) return;
    for (const each of [card, ...this.shapesOf(card)]) each.remove();
    this.highlight(null);
    this.changed();
  }
}
