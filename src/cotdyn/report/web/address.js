// The part of the address after the #. It is either the id of a place on the page, or the
// explorer's settings as NAME=VALUE pairs. Among those, `at` may name a place.

function readAddress() {
  const text = location.hash.slice(1);
  if (text.includes("=")) {
    return Object.fromEntries(new URLSearchParams(text));
  }
  return { at: text };
}

function addressOf(settings) {
  const given = Object.entries(settings).filter(([, value]) => value);
  if (given.length === 0) {
    return "#explorer";
  }
  if (given.length === 1 && settings.at) {
    return `#${settings.at}`;
  }
  return `#${new URLSearchParams(given).toString().replaceAll("%2F", "/")}`;
}

// Successive changes of one `series`, such as key presses, share one entry in the history.
function changeAddress(changes, series = "") {
  const address = addressOf({ ...readAddress(), at: "", ...changes });
  if (address === location.hash) {
    return;
  }
  if (series && history.state === series) {
    history.replaceState(series, "", address);
  } else {
    history.pushState(series, "", address);
  }
}
