// What stands between an inspector and a decision on something unseen.

import { post } from "./forms.js";

const SETTLE_MS = 1200;
const FORECAST_MS = 300;

/** The second tap of a pair lands on the next page, so its buttons wait for the picture and for a still hand. */
export async function settleButtons(form, viewer) {
  const pair = form.querySelector(".pair");
  const enable = () => [...pair.children].forEach((button) => (button.disabled = false));
  let timer;
  function wait() {
    clearTimeout(timer);
    timer = setTimeout(() => {
      pair.classList.remove("settling");
      enable();
    }, SETTLE_MS);
  }
  if (!("keysMayFollow" in pair.dataset)) enable();
  await viewer.view?.loaded;
  pair.addEventListener("pointerdown", wait);
  wait();
}

/** "I searched it all" can be ticked once the whole of every view has been on the screen. */
export function trackShown(form, viewer) {
  const { shown, no_other_cracks: searched } = form.elements;
  if (!searched) return;
  const seen = new Set(shown.value.split(" ").filter(Boolean).map(Number));
  function update() {
    const unseen = viewer.views.map((view) => view.number).filter((number) => !seen.has(number));
    shown.value = [...seen].join(" ");
    searched.disabled = unseen.length > 0;
    form.querySelector(".unseen").textContent = unseen.length ? `First look at all of view ${unseen.join(", ")}` : "";
  }
  async function note() {
    const { view, fitted } = viewer;
    // A strip's map shows all of it.
    if (view && (fitted || view.strip) && (await view.loaded) && view === viewer.view) {
      if (viewer.fitted || view.strip) seen.add(view.number);
    }
    update();
  }
  viewer.addEventListener("move", note);
  update();
  note();
}

/** Asks the station whether the decision, as it stands, would become a training label. */
export function forecastLabel(form) {
  const line = form.querySelector(".forecast");
  let timer;
  async function ask() {
    const asked = timer;
    const response = await post(line.dataset.source, form).catch(() => null);
    const text = response?.ok ? await response.text().catch(() => "") : "";
    if (asked === timer) line.textContent = text;
  }
  form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(ask, FORECAST_MS);
  });
  ask();
}
