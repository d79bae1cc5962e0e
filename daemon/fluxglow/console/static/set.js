// A set of tubes that are decided at once. The button says how many it signs for.

const form = document.querySelector(".set");
const boxes = [...document.querySelectorAll(".set [type=checkbox]")];
const [all, sign] = ["tick-all", "sign"].map((id) => document.getElementById(id));
const ticked = () => boxes.filter((box) => box.checked).length;

function count() {
  sign.querySelector("b").textContent = ticked();
  sign.disabled = !ticked();
  all.textContent = ticked() < boxes.length ? "Tick all" : "Tick none";
}

if (sign) {
  form.addEventListener("change", count);
  all.addEventListener("click", () => {
    const wanted = ticked() < boxes.length;
    for (const box of boxes) box.checked = wanted;
    count();
  });
}
