// Sends a form marked data-in-place without leaving the page, so that a refusal loses nothing that was entered.

import { parse } from "./live.js";

const SILENCE = "No answer came, so this may or may not have been recorded. Load the page again to see.";
const SERVER_ERROR = 500; // from here on, the console cannot say whether the station has acted
const PATIENCE_MS = 90_000; // longer than the console waits for the station, or for a trial shot

export function post(url, form, submitter) {
  const body = new URLSearchParams(new FormData(form, submitter));
  return fetch(url, { method: "POST", body, signal: AbortSignal.timeout(PATIENCE_MS) });
}

/** Why the station refused, from its answer. */
export async function refusalIn(response) {
  const page = await parse(response).catch(() => null);
  return page ? (page.getElementById("refusal") ?? page.body).textContent : SILENCE;
}

export async function send(form, submitter, request = () => post(form.action, form, submitter)) {
  form.ariaBusy = "true";
  form.dispatchEvent(new Event("sent"));
  const response = await request().catch(() => null);
  // The page that it leads to may fail to load, but the form has then been taken all the same.
  if (response?.ok || response?.redirected) {
    form.dispatchEvent(new Event("recorded"));
    return location.assign(response.url);
  }
  const lost = !response || response.status >= SERVER_ERROR;
  if (!lost) form.dispatchEvent(new Event("refused"));
  const fault = form.querySelector("[role=alert]");
  fault.querySelector("span").textContent = response ? await refusalIn(response) : SILENCE;
  fault.querySelector("a").hidden = response?.status !== 403; // the way to log in again
  fault.hidden = false;
  fault.scrollIntoView({ block: "nearest" });
  form.ariaBusy = null;
  submitter?.blur(); // or a stray Enter would send it again
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.matches("[data-in-place]")) return;
  event.preventDefault();
  if (!form.ariaBusy) send(form, event.submitter);
});
