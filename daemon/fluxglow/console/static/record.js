// The printable record.

// The page margins can hold only what a style sheet gives them.
const { heading } = document.querySelector(".record").dataset;
document.documentElement.style.setProperty("--heading", `"${CSS.escape(heading)}"`);

document.getElementById("print").addEventListener("click", () => print());
