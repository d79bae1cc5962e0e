// The system check's page.

document.getElementById("tick-all")?.addEventListener("click", () => {
  for (const box of document.querySelectorAll("#suspects input")) box.checked = true;
});
