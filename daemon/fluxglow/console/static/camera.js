// Repeats trial shots while someone turns the focus ring.

import { post, refusalIn } from "./forms.js";
import { clamp } from "./view.js";

const MOST_SHOTS = 100; // a page left running must not wear the shutter out
const TREND_SHOTS = 30;
const ALIKE = 0.97; // simulated shots at one setting differ by about one per cent
const MAGNIFIED_PX = [218, 130]; // each shown as two screen pixels

const byId = (id) => document.getElementById(id);
const percent = (share, decimals = 0) => `${(share * 100).toFixed(decimals)}%`;
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

const form = document.querySelector(".camera form");
let focuses = [];
let shot = null;
let spot = [0.5, 0.5]; // as shares of the picture's width and height
let wanted = false;
let shooting = false;

function magnify() {
  const [width, height] = MAGNIFIED_PX.map((side, axis) => Math.min(side, shot.size_px[axis]));
  const [across, down] = shot.size_px;
  const x = clamp(Math.round(spot[0] * across - width / 2), 0, across - width);
  const y = clamp(Math.round(spot[1] * down - height / 2), 0, down - height);
  const place = { left: x / across, top: y / down, width: width / across, height: height / down };
  for (const [name, share] of Object.entries(place)) byId("spot").style[name] = percent(share, 2);
  byId("magnified").src = `${shot.picture}?${new URLSearchParams({ x, y, width, height })}`;
}

/** Only a comparison can say that a shot is sharp, so one setting of the ring is never called the best. */
function judgement(best) {
  if (!shot.focus) return "There is no mark to focus on. Check the lamp, the lens cap and the part.";
  if (!focuses.some((focus) => focus && focus < ALIKE * best)) return "Nothing to compare it with yet. Turn the ring.";
  if (shot.focus < ALIKE * best) return `Softer than the best so far, which was ${best.toFixed(1)}.`;
  return "The sharpest so far. It is the peak if a turn either way lowers it.";
}

function showFocus() {
  const best = Math.max(0, ...focuses) || 1;
  byId("focus").textContent = shot.focus ? shot.focus.toFixed(1) : "None";
  byId("judgement").textContent = judgement(Math.max(0, ...focuses));
  const bars = focuses.slice(-TREND_SHOTS).map((focus) => {
    const bar = element("i");
    bar.style.height = percent(focus / best);
    return bar;
  });
  byId("trend").replaceChildren(...bars);
}

async function show() {
  focuses.push(shot.focus);
  showFocus();
  const light = `Level ${percent(shot.level, 1)}, peak ${percent(shot.peak)}, ${percent(shot.clipped, 2)} clipped`;
  byId("exposure").textContent = [light, ...shot.settings].join(" · ");
  const advice = shot.advice.map((textContent) => element("p", { className: "alarm", textContent }));
  byId("advice").replaceChildren(...advice);
  const [width, height] = shot.size_px;
  byId("whole").src = `${shot.picture}?${new URLSearchParams({ x: 0, y: 0, width, height })}`;
  magnify();
  for (const each of document.querySelectorAll(".frame, #measures")) each.hidden = false;
  // The next shot overwrites this one's file.
  await Promise.allSettled([byId("whole").decode(), byId("magnified").decode()]);
}

function want(on, why = "") {
  wanted = on;
  form.querySelector("button").ariaPressed = on;
  form.querySelector("button span").textContent = on ? "Stop the shots" : "Start the shots";
  Object.assign(form.querySelector("[role=alert]"), { textContent: why, hidden: !why });
}

async function shoot() {
  shooting = true;
  for (let count = 1; wanted; count++) {
    const response = await post(form.action, form).catch(() => null);
    const taken = response?.ok && (await response.json().catch(() => null));
    if (taken) {
      shot = taken;
      await show();
      if (count >= MOST_SHOTS || document.hidden) want(false, "Stopped, to spare the shutter.");
    } else {
      want(false, response && !response.ok ? await refusalIn(response) : "The station does not answer.");
    }
  }
  shooting = false;
}

form?.addEventListener("submit", (event) => {
  event.preventDefault();
  want(!wanted);
  if (!shooting) shoot();
});
// Until now, a press would have sent the form itself, and shown the raw answer.
form?.querySelector("button").removeAttribute("disabled");
byId("afresh").addEventListener("click", () => {
  focuses = [];
  showFocus();
});
byId("whole").addEventListener("click", ({ offsetX, offsetY, target }) => {
  spot = [offsetX / target.width, offsetY / target.height];
  magnify();
});
