// The system check's page. The button says how many parts it signs for, as the list changes too.

const boxes = (state = "") => document.querySelectorAll(`#suspects input${state}`);
const count = () => document.getElementById("ticked")?.replaceChildren(boxes(":checked").length);

document.getElementById("tick-all")?.addEventListener("click", () => {
  for (const box of boxes()) box.checked = true;
  count();
});
for (const event of ["change", "refreshed"]) document.addEventListener(event, count);
