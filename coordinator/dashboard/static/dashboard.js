// Keeps an open page up to date. Every page and form also works without it.
"use strict";

const PULSE_MS = 1000;
const STALE_MS = 20000; // going offline is no event, so look again now and then even if the log has not grown

let lastPulse = null;
let lastLook = 0;

function isInUse(region) {
  const hasTyping = [...region.querySelectorAll("textarea")].some((field) => field.value);
  const hasFocus = region.contains(document.activeElement) && document.activeElement.matches("input, select, textarea");
  const selection = getSelection();
  return hasTyping || hasFocus || (!selection.isCollapsed && region.contains(selection.anchorNode));
}

async function fetchText(address) {
  const response = await fetch(address);
  if (response.redirected) location.assign(response.url); // the session has ended
  if (!response.ok) throw new Error(`${address} answered ${response.status}`);
  return response.text();
}

// Returns false if a part had to wait for its reader.
async function refresh() {
  const fresh = new DOMParser().parseFromString(await fetchText(location.href), "text/html");
  let isComplete = true;
  for (const region of document.querySelectorAll("[data-live]")) {
    const replacement = fresh.getElementById(region.id);
    if (!replacement || replacement.isEqualNode(region)) continue;
    if (isInUse(region)) isComplete = false;
    else region.replaceWith(replacement);
  }
  return isComplete;
}

async function watch() {
  const started = Date.now();
  try {
    if (!document.hidden) {
      const pulse = await fetchText("/dashboard/pulse");
      if ((pulse !== lastPulse || started - lastLook > STALE_MS) && (await refresh())) {
        [lastPulse, lastLook] = [pulse, started];
      }
      document.getElementById("offline").hidden = true;
    }
  } catch {
    document.getElementById("offline").hidden = false;
  }
  // A page that is slow to make is asked for less often, so that watching a run does not slow it.
  setTimeout(watch, Math.max(PULSE_MS, 10 * Math.min(Date.now() - started, 3000)));
}

document.addEventListener("click", (event) => {
  if (event.target.closest("[data-print]")) print();
});

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

if (document.querySelector("[data-live]")) setTimeout(watch, PULSE_MS);
