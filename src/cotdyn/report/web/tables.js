// A table that is wider than the screen becomes a card for each row.

function fitTables() {
  const boxes = [...document.querySelectorAll("details[open] .fits")];
  for (const box of boxes) {
    box.classList.remove("cards");
  }
  // All boxes are measured before any is changed, so that the page is laid out only once.
  const tooWide = boxes.filter((box) => box.scrollWidth > box.clientWidth + 1);
  for (const box of tooWide) {
    box.classList.add("cards");
  }
}

// A phone changes the window's height as it scrolls, which needs no new fit.
let fittedWidth = innerWidth;
addEventListener("resize", () => {
  if (fittedWidth !== innerWidth) {
    fittedWidth = innerWidth;
    fitTables();
  }
});

for (const item of document.querySelectorAll("details:not([open]):has(.fits)")) {
  item.addEventListener("toggle", fitTables);
}
fitTables();
