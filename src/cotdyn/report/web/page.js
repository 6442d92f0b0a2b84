// The page around the explorer: its address, tables that do not fit, and enlarged figures.
"use strict";
const SVG = new Set(["svg", "line", "polyline", "rect", "text", "circle"]);

// Children are appended as nodes or as text, never parsed as HTML.
function make(tag, attributes = {}, ...children) {
  const node = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter((child) => child !== null));
  return node;
}

// After the #: a place on the page; or the explorer's settings, with any place as `at`.
function readAddress() {
  const text = location.hash.slice(1);
  return text.includes("=") ? Object.fromEntries(new URLSearchParams(text)) : { at: text };
}

function addressOf(state) {
  const given = Object.entries(state).filter(([, value]) => value);
  if (given.length === 1 && state.at) return `#${state.at}`;
  return `#${new URLSearchParams(given).toString().replaceAll("%2F", "/") || "explorer"}`;
}

function reveal(id) {
  const place = document.getElementById(id);
  if (place?.matches("details")) place.open = true;
  fitTables();
  place?.scrollIntoView();
}

// A table that is wider than the screen becomes a card for each row.
function fitTables() {
  const boxes = [...document.querySelectorAll("details[open] .fits")];
  for (const box of boxes) box.classList.remove("cards");
  for (const box of boxes.filter((one) => one.scrollWidth > one.clientWidth + 1)) box.classList.add("cards");
}

let fittedWidth = innerWidth;
addEventListener("resize", () => {
  if (fittedWidth !== innerWidth) fitTables();
  fittedWidth = innerWidth;
});
for (const item of document.querySelectorAll("details:not([open]):has(.fits)")) item.addEventListener("toggle", fitTables);
fitTables();

const enlarged = document.getElementById("enlarged");
enlarged.addEventListener("click", () => enlarged.close());
for (const button of document.querySelectorAll(".enlarge")) {
  button.addEventListener("click", () => {
    const { src, alt } = button.firstElementChild;
    Object.assign(enlarged.querySelector("img"), { src, alt });
    enlarged.showModal();
  });
}
