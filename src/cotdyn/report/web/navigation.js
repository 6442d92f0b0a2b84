// Take the reader, and the keyboard's focus, to the place that a link or the address names.

// For each address that the reader left by a link, this holds that link.
const linksFollowed = new Map();

// The focus goes to the heading of a section or an item, so that Tab leads into its content.
function goToPlace(id) {
  const place = id && document.getElementById(id);
  if (!place) {
    return;
  }
  if (place.matches("details")) {
    place.open = true;
    fitTables();
  }
  const target = place.querySelector(":scope > h2, :scope > summary") ?? place;
  if (target.tabIndex < 0) {
    target.tabIndex = -1;
  }
  target.focus({ preventScroll: true });
  place.scrollIntoView();
}

// Return the id of the place that the address leads to, if there is one.
function placeOfAddress() {
  const { at, ...settings } = readAddress();
  if (at || Object.keys(settings).length === 0) {
    return at;
  }
  return settings.trace && detail.hasChildNodes() ? "detail" : "explorer";
}

async function arrive() {
  // An entry of the history that has a state is one that the reader has been to.
  history.replaceState("", "");
  goToPlace(placeOfAddress());
  const focused = document.activeElement;
  await drawExplorer();
  // A trace can only be gone to once it is drawn. A reader who has moved on is left alone.
  if (document.activeElement === focused) {
    goToPlace(placeOfAddress());
  }
}

// A link to a place keeps the explorer's settings. The browser itself follows a link to a trace.
document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]:not([data-trace])');
  const opensElsewhere = event.ctrlKey || event.metaKey || event.shiftKey;
  if (!link || opensElsewhere) {
    return;
  }
  event.preventDefault();
  const at = link.getAttribute("href").slice(1);
  linksFollowed.set(location.hash, link);
  changeAddress({ at });
  goToPlace(at);
});

// After Back or Forward, the reader returns to the link that led away, if one did.
function comeBack() {
  const link = linksFollowed.get(location.hash);
  linksFollowed.delete(location.hash);
  if (link) {
    link.focus();
  } else {
    goToPlace(readAddress().at);
  }
  drawExplorer();
}

// The browser may clear the focus just after this event, so the page waits for that.
addEventListener("popstate", (event) => setTimeout(event.state === null ? arrive : comeBack));

// Until the page has loaded, its figures have no height, and the browser may still move the focus.
addEventListener("load", arrive);
