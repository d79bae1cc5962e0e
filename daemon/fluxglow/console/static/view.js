// One image of a part: what the page says about it, and its picture at full resolution.

const SETTLE_MS = 150;

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

const loads = (src) => Object.assign(new Image(), { src }).decode().then(() => true, () => false);

export class View {
  constructor(svg) {
    // number, source, width, height, margin, mmPerPx, aspect, strip and along: see `View.layout` in views.py
    Object.assign(this, { svg }, JSON.parse(svg.dataset.layout));
    this.loaded = loads(svg.querySelector("image").getAttribute("href"));
  }

  /** The image point under a pointer. */
  pointAt({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.svg.getScreenCTM().inverse());
    return [x, y];
  }

  /** The nearest pixel that is in the image. */
  pixel([x, y]) {
    return [clamp(Math.floor(x), 0, this.width - 1), clamp(Math.floor(y), 0, this.height - 1)];
  }

  /** A length along a row, in the best unit that this image has. */
  measure(pixels) {
    return this.mmPerPx ? [pixels * this.mmPerPx, "mm"] : [pixels, "px"];
  }

  /** Lays the `query`'s part of the image over the overview, once the picture has stopped moving. */
  sharpen(query) {
    this.wanted = query;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.fetchDetail(), SETTLE_MS);
  }

  /** One request at a time, and the picture is placed only once it has arrived. */
  async fetchDetail() {
    if (this.fetching) return this.sharpen(this.wanted);
    const { x, y, width, height } = this.wanted;
    const href = `${this.source}/detail.png?${new URLSearchParams(this.wanted)}`;
    const details = this.svg.querySelectorAll(".detail");
    if (details[0].getAttribute("href") === href) return;
    this.fetching = true;
    const arrived = await loads(href);
    this.fetching = false;
    if (!arrived) document.getElementById("stale").hidden = false;
    for (const detail of arrived ? details : []) {
      for (const [name, value] of Object.entries({ x, y, width, height, href })) detail.setAttribute(name, value);
    }
  }
}
