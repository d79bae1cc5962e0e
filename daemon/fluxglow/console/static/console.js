// What every page does: its shortcuts, keeping itself up to date, and sending its forms.

import "./forms.js";
import { onKey } from "./keys.js";
import "./live.js";

const ARMED_MS = 10_000;
let disarm;

/** What cannot be undone takes Enter as well, since a glove hits keys by accident. */
function arm(button) {
  button.focus();
  clearTimeout(disarm);
  disarm = setTimeout(() => button.blur(), ARMED_MS);
}

onKey((key) => {
  const target = document.querySelector(`[data-key~="${CSS.escape(key)}"]`);
  if (target?.matches("[data-confirm]")) arm(target);
  else if (target?.matches("textarea")) target.focus();
  else target?.click();
  return Boolean(target);
});

onKey((key) => {
  const rows = [...document.querySelectorAll("[data-row]")];
  const step = { j: 1, k: -1 }[key];
  if (step) rows[Math.max(rows.indexOf(document.activeElement) + step, 0)]?.focus();
  return Boolean(step);
});

// A page that the Back button restores would show a decision that is no longer in force.
addEventListener("pageshow", (event) => event.persisted && location.reload());
