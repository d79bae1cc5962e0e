// Turns fingers and the mouse on the stage into taps, drags and zooms.

const TAP_PX = 8; // a finger that moves less than this has tapped
const WHEEL_ZOOM = 1.25;

const apart = (one, other) => Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY);
const between = (one, other) => ({
  clientX: (one.clientX + other.clientX) / 2,
  clientY: (one.clientY + other.clientY) / 2,
});

/**
 * One pointer gives `tap(event)`, or `grab()`, each `drag(from, to)` and `drop()`. Two always zoom and move the
 * picture. They seldom land together, so what began as a drag may end in `abandon()`.
 */
export function addGestures(viewer, { tap, grab, drag, drop, abandon }) {
  const { stage } = viewer;
  const pointers = new Map();
  let gesture = null;

  function pinch(before, now, other) {
    const [from, to] = [between(before, other), between(now, other)];
    viewer.zoomBy(apart(now, other) / apart(before, other) || 1, viewer.view.pointAt(from));
    viewer.pan(from.clientX - to.clientX, from.clientY - to.clientY);
  }

  stage.addEventListener("pointerdown", (event) => {
    if (!viewer.view || event.button > 0) return;
    stage.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
    if (gesture === "drag" && pointers.size > 1) abandon();
    gesture = pointers.size > 1 ? "pinch" : "tap";
  });
  stage.addEventListener("pointermove", (event) => {
    const before = pointers.get(event.pointerId);
    if (!before || !viewer.view || (gesture === "tap" && apart(before, event) < TAP_PX)) return;
    const other = [...pointers.values()].find((each) => each !== before);
    pointers.set(event.pointerId, event);
    if (other) return pinch(before, event, other);
    if (gesture === "pinch") return; // the finger that lifts last neither drags nor draws
    if (gesture === "tap") grab();
    gesture = "drag";
    drag(before, event);
  });
  for (const kind of ["pointerup", "pointercancel"]) {
    stage.addEventListener(kind, (event) => {
      if (!pointers.delete(event.pointerId) || !viewer.view) return;
      if (gesture === "drag") (kind === "pointerup" ? drop : abandon)();
      if (gesture === "tap" && kind === "pointerup") tap(event);
    });
  }
  stage.addEventListener("wheel", (event) => {
    if (!viewer.view) return;
    event.preventDefault();
    viewer.zoomBy(WHEEL_ZOOM ** -Math.sign(event.deltaY), viewer.view.pointAt(event));
  });
}
