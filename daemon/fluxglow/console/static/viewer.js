// Zoom, pan and contrast. An overview lies under everything, and the visible part is fetched at full resolution.

const MAX_ZOOM = 32; // screen pixels to an image pixel
const LONG = 6; // a scan this many times longer than high opens at its start, not whole
const SETTLE_MS = 150;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Viewer {
  contrast = 1;

  constructor(root) {
    this.stage = root.querySelector(".stage");
    this.views = [...root.querySelectorAll(".view")];
    this.mmPerPx = Number(root.dataset.mmPerPx);
    this.caption = root.querySelector("#next-view b");
    new ResizeObserver(() => this.redraw()).observe(this.stage);
  }

  get number() {
    return this.shown.dataset.view;
  }

  show(number) {
    const view = this.views.find((each) => each.dataset.view === number);
    if (!view || view === this.shown) return;
    this.shown = view;
    for (const each of this.views) each.toggleAttribute("hidden", each !== view);
    if (this.caption) this.caption.textContent = number;
    this.svg = view.matches("svg") ? view : null;
    for (const label of this.stage.querySelectorAll(".scale, .place")) label.hidden = !this.svg;
    if (!this.svg) return;
    const overview = view.querySelector("image");
    [this.width, this.height] = [overview.width.baseVal.value, overview.height.baseVal.value];
    const long = this.width > LONG * this.height;
    this.look(0, 0, long ? this.stage.clientHeight / this.height / 2 : 0);
  }

  next() {
    this.show(this.views[(this.views.indexOf(this.shown) + 1) % this.views.length].dataset.view);
  }

  /** Centre on an image point, as far as the image's edges allow. */
  look(x, y, zoom = this.zoom) {
    if (!this.svg) return;
    const { clientWidth, clientHeight } = this.stage;
    const whole = Math.min(clientWidth / this.width, clientHeight / this.height);
    this.zoom = clamp(zoom, Math.min(whole, 1), Math.max(MAX_ZOOM, whole));
    if (zoom === 0) this.zoom = whole;
    // While drawing, the crosshair must reach every edge.
    const reach = this.stage.matches(".drawing") ? 0 : 1 / this.zoom / 2;
    const within = (at, size, screen) => {
      const margin = Math.min(screen * reach, size / 2);
      return clamp(at, margin, size - margin);
    };
    [this.x, this.y] = [within(x, this.width, clientWidth), within(y, this.height, clientHeight)];
    this.redraw();
  }

  frame([x, y, width, height]) {
    const fit = Math.min(this.stage.clientWidth / width, this.stage.clientHeight / height);
    this.look(x + width / 2, y + height / 2, clamp(fit / 2, 0.1, 6));
  }

  /** By so many screen pixels. */
  pan(right, down) {
    this.look(this.x + right / this.zoom, this.y + down / this.zoom);
  }

  zoomBy(factor, [x, y] = [this.x, this.y]) {
    const shrink = this.zoom / Math.min(this.zoom * factor, MAX_ZOOM);
    this.look(x + (this.x - x) * shrink, y + (this.y - y) * shrink, this.zoom / shrink);
  }

  pointAt({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.svg.getScreenCTM().inverse());
    return [x, y];
  }

  /** The nearest pixel that is in the image. */
  pixel([x, y]) {
    return [clamp(Math.floor(x), 0, this.width - 1), clamp(Math.floor(y), 0, this.height - 1)];
  }

  redraw() {
    if (!this.svg) return;
    const [width, height] = [this.stage.clientWidth / this.zoom, this.stage.clientHeight / this.zoom];
    const [left, top] = [this.x - width / 2, this.y - height / 2];
    this.svg.setAttribute("viewBox", `${left} ${top} ${width} ${height}`);
    this.svg.style.setProperty("--px", 1 / this.zoom);
    this.svg.classList.toggle("reduced", this.zoom < 2);
    const [from, to] = [this.pixel([left, top]), this.pixel([left + width, top + height])];
    this.label(from[0], to[0] + 1);
    const box = { x: from[0], y: from[1], width: to[0] - from[0] + 1, height: to[1] - from[1] + 1 };
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.sharpen(box), SETTLE_MS);
  }

  label(from, to) {
    const [perPx, unit] = this.mmPerPx ? [this.mmPerPx, "mm"] : [1, "px"];
    const most = (160 / this.zoom) * perPx;
    const decade = 10 ** Math.floor(Math.log10(most));
    const length = [5, 2, 1].find((step) => step * decade <= most * 1.000001) * decade;
    const round = (value) => Number(value.toPrecision(4));
    this.stage.querySelector(".scale span").textContent = `${round(length)} ${unit}`;
    this.stage.querySelector(".scale i").style.width = `${(length / perPx) * this.zoom}px`;
    const span = `${round(from * perPx)} to ${round(to * perPx)} of ${round(this.width * perPx)} ${unit}`;
    this.stage.querySelector(".place").textContent = `${span} · ${Math.round(this.zoom * 100)}%`;
  }

  /** One request at a time, and the picture is placed only once it has arrived. */
  async sharpen(box) {
    if (!this.svg) return;
    if (this.fetching) return this.redraw();
    const detail = this.svg.querySelector(".detail");
    const url = `${this.svg.dataset.source}/detail.png?${new URLSearchParams({ ...box, contrast: this.contrast })}`;
    if (detail.getAttribute("href") === url) return;
    this.fetching = true;
    const arrived = await Object.assign(new Image(), { src: url }).decode().then(() => true, () => false);
    this.fetching = false;
    document.getElementById("stale").hidden = arrived;
    if (arrived) for (const [name, value] of Object.entries({ ...box, href: url })) detail.setAttribute(name, value);
  }
}
