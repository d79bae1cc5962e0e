// Which view is on the stage, and which part of it. Tells its listeners of each "show" and each "move".

import { clamp, View } from "./view.js";

const MAX_ZOOM = 32; // screen pixels to an image pixel
const FRAMED_ZOOM = 6; // enough to judge an indication by, with its surroundings still in sight

export class Viewer extends EventTarget {
  contrast = 1;
  rings = true; // whether a strip shows what all its sensors read alike

  constructor(stage) {
    super();
    this.stage = stage;
    this.panes = [...stage.querySelectorAll(".view")];
    this.views = this.panes.filter((pane) => pane.matches("svg")).map((svg) => new View(svg));
    new ResizeObserver(() => (this.fitted ? this.whole() : this.look(this.x, this.y))).observe(stage);
  }

  viewFor(number) {
    return this.views.find((view) => view.number === number);
  }

  /** `this.view` is undefined if that view has no picture. */
  show(number) {
    if (number === this.number) return;
    this.number = number;
    this.view = this.viewFor(number);
    for (const pane of this.panes) pane.toggleAttribute("hidden", Number(pane.dataset.view) !== number);
    this.dispatchEvent(new Event("show"));
    this.whole();
  }

  next() {
    const numbers = this.panes.map((pane) => Number(pane.dataset.view));
    if (numbers.length) this.show(numbers[(numbers.indexOf(this.number) + 1) % numbers.length]);
  }

  /** The zoom at which the rows, and the margins that repeat them past a tube's seam, just fill the stage. */
  get rowsZoom() {
    const { height, margin, aspect } = this.view;
    return this.stage.clientHeight / (height + 2 * margin) / aspect;
  }

  /** Screen pixels to a row. A strip zooms along only, and always shows the tube all the way round. */
  get zoomDown() {
    return (this.view.strip ? this.rowsZoom : this.zoom) * this.view.aspect;
  }

  whole() {
    this.look(0, 0, 0);
  }

  /** Centre on an image point, as far as the image's edges allow. A zoom of 0 fits the whole image. */
  look(x, y, zoom = this.zoom) {
    if (!this.view) return;
    const { width, height, margin, strip } = this.view;
    const { clientWidth, clientHeight } = this.stage;
    const fit = Math.min(clientWidth / width, strip ? Infinity : this.rowsZoom);
    this.zoom = zoom ? clamp(zoom, Math.min(fit, 1), Math.max(MAX_ZOOM, fit)) : fit;
    this.fitted = this.zoom <= fit;
    // While drawing, the crosshair must reach every edge.
    const drawing = this.stage.matches(".drawing");
    const within = (at, size, half) => {
      const inset = drawing ? 0 : Math.min(half, size / 2);
      return clamp(at, inset, size - inset);
    };
    this.x = within(x, width, clientWidth / this.zoom / 2);
    this.y = within(y, height, clientHeight / this.zoomDown / 2 - margin);
    this.redraw();
  }

  frame([x, y, width, height]) {
    if (!this.view) return;
    const { strip, aspect } = this.view;
    const across = this.stage.clientWidth / width / 2;
    const down = this.stage.clientHeight / height / aspect / 2;
    const limit = strip ? this.rowsZoom : Math.min(down, FRAMED_ZOOM);
    this.look(x + width / 2, y + height / 2, Math.min(across, limit));
  }

  inSight([x, y, width, height]) {
    if (!this.view) return true; // the page shows why there is no picture
    const [left, top, across, down] = this.window;
    return x < left + across && left < x + width && y < top + down && top < y + height;
  }

  /** By so many screen pixels. */
  pan(right, down) {
    if (this.view) this.look(this.x + right / this.zoom, this.y + down / this.zoomDown);
  }

  /** The image point given stays where it is on the screen. */
  zoomBy(factor, [x, y] = [this.x, this.y]) {
    const shrink = this.zoom / Math.min(this.zoom * factor, MAX_ZOOM);
    this.look(x + (this.x - x) * shrink, y + (this.y - y) * shrink, this.zoom / shrink);
  }

  redraw() {
    const { view, zoom, stage, contrast, rings } = this;
    if (!view) return;
    const [across, down] = [stage.clientWidth / zoom, stage.clientHeight / this.zoomDown];
    const [left, top] = [this.x - across / 2, this.y - down / 2];
    this.window = [left, top, across, down];
    view.svg.setAttribute("viewBox", this.window.join(" "));
    view.svg.style.setProperty("--across", 1 / zoom);
    view.svg.style.setProperty("--down", 1 / this.zoomDown);
    view.svg.classList.toggle("reduced", zoom < 2 && !view.strip);
    const [x, y] = view.pixel([left, view.margin ? 0 : top]);
    const [right, bottom] = view.pixel([left + across, view.margin ? Infinity : top + down]);
    // The station narrows a strip itself, since it keeps the peaks that the browser would drop.
    const narrowed = view.strip ? { side: stage.clientWidth, rings } : {};
    view.sharpen({ x, y, width: right - x + 1, height: bottom - y + 1, ...narrowed, contrast });
    this.dispatchEvent(new Event("move"));
  }
}
