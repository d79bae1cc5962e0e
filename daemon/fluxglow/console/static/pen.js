// Drawing a line along a crack that the model missed.

const STEP_PX = 5; // on the screen, between a line's points

/** Adds a line through image pixels to a view, or moves `line` to them. */
export function polyline(view, points, line = document.createElementNS(view.svg.namespaceURI, "polyline")) {
  line.classList.add("drawn");
  // The first point is doubled, so that a line of one point shows as a dot.
  line.setAttribute("points", [points[0], ...points].map((point) => point.map((at) => at + 0.5)).join(" "));
  return view.svg.appendChild(line);
}

export class Pen {
  stroke = null;
  undragged = []; // the stroke's points before the drag in hand

  /** `keep(viewNumber, points)` is called with each finished line. */
  constructor(viewer, button, keep) {
    Object.assign(this, { viewer, button, keep });
    viewer.addEventListener("show", () => this.finish());
  }

  get down() {
    return this.viewer.stage.matches(".drawing");
  }

  get hasLine() {
    return this.stroke?.points.length > 1;
  }

  toggle() {
    if (this.down) this.finish();
    else if (this.viewer.view) this.setDown(true);
  }

  setDown(down) {
    this.viewer.stage.classList.toggle("drawing", down);
    if (this.button) this.button.ariaPressed = down;
  }

  extend(point) {
    const { view, zoom, zoomDown } = this.viewer;
    const stroke = (this.stroke ??= { view, points: [] });
    const [x, y] = view.pixel(point);
    const last = stroke.points.at(-1);
    if (last && Math.hypot((x - last[0]) * zoom, (y - last[1]) * zoomDown) < STEP_PX) return;
    stroke.points.push([x, y]);
    stroke.line = polyline(view, stroke.points, stroke.line);
  }

  erase() {
    this.stroke?.line.remove();
    this.stroke = null;
  }

  /** A drag is a line by itself, so a stray tap before it is no part of it. */
  beginDrag() {
    this.undragged = [...(this.stroke?.points ?? [])];
    if (!this.hasLine) this.erase();
  }

  undoDrag() {
    const [{ view }, points] = [this.viewer, this.undragged];
    this.erase();
    if (points.length) this.stroke = { view, points, line: polyline(view, points) };
  }

  cancel() {
    this.erase();
    this.undragged = [];
    this.setDown(false);
  }

  finish() {
    const { stroke, hasLine } = this;
    this.cancel();
    if (hasLine) this.keep(stroke.view.number, stroke.points);
  }
}
