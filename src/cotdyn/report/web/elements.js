// Helpers that make elements and format numbers.
// The page joins all of its scripts into one, in the order of SCRIPTS in page.py.
"use strict";

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const SVG_TAGS = new Set(["svg", "line", "polyline", "rect", "text", "circle"]);

// Children are appended as nodes or as text, so a model's text is never parsed as HTML.
function make(tag, attributes = {}, ...children) {
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS(SVG_NAMESPACE, tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

function formatCount(count) {
  return count.toLocaleString("en");
}

// A probability arrives in whole thousandths, or as -1 if it is not known.
function formatProbability(thousandths) {
  return thousandths < 0 ? "n/a" : (thousandths / 1000).toFixed(3);
}
