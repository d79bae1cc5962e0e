// Sends a model file as the whole body of a request, since it is far larger than any form.

import { send } from "./forms.js";

const form = document.querySelector("form.upload");
form?.addEventListener("submit", (event) => {
  event.preventDefault();
  const headers = { "X-CSRF": form.dataset.csrf, "X-Seen": form.dataset.seen };
  const body = form.querySelector("[type=file]").files[0];
  if (!form.ariaBusy) send(form, event.submitter, () => fetch(form.action, { method: "POST", headers, body }));
});
