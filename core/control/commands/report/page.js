// @ts-check
// Answers the mouse, the keyboard and the search, and keeps the view and the page's address alike.
// The address is #TEXT&by=errors&at=ZOOM,U,V, where TEXT is what to search for. Any part may be absent.
"use strict";

const search = /** @type {HTMLInputElement} */ (byId("search"));
const colouring = /** @type {HTMLSelectElement} */ (byId("colouring"));
const HINT = "Scroll, pinch or press + − 0 to zoom. Drag or press the arrows to move. Click a node for its links.";
let isDrawQueued = false, addressTimer = 0;

function redraw() {
  if (!isDrawQueued) {
    requestAnimationFrame(() => {
      isDrawQueued = false;
      draw();
    });
  }
  isDrawQueued = true;
}

/** @returns {string} */
function address() {
  const text = encodeURIComponent(search.value).replace(/%3A/g, ":");
  const by = emphasis.measure === "errors" ? "&by=errors" : "";
  const at = `&at=${view.zoom.toFixed(3)},${view.u.toFixed(6)},${view.v.toFixed(6)}`;
  return `#${text}${by}${view.zoom > 1 || text ? at : ""}`;
}

/** Browsers limit how often an address may change, so it waits until the view has come to rest. */
function viewChanged() {
  redraw();
  clearTimeout(addressTimer);
  addressTimer = setTimeout(() => history.replaceState(null, "", address()), 150);
}

/** @param {Spot[]} found @param {boolean} reveal Whether to move the view there. */
function select(found, reveal) {
  Object.assign(emphasis, {found, chosen: found.length === 1 ? found[0] : null});
  showMatches(found, search.value.trim() !== "");
  showDetails(emphasis.chosen);
  if (reveal && emphasis.chosen) bringIntoView(emphasis.chosen);
  else if (reveal && found.length) view.zoom = 1;
  limitView();
}

/**
 * A step that the browser's Back button undoes.
 * @param {?Spot} spot @param {boolean} [reveal]
 */
function visit(spot, reveal = true) {
  clearTimeout(addressTimer);
  history.replaceState(null, "", address());
  const before = address();
  search.value = spot ? textFor(spot) : "";
  select(spot ? [spot] : [], reveal);
  if (address() !== before) history.pushState(null, "", address());
  redraw();
}

/**
 * An address that was typed may hold a % that is no escape, or one that only looks like it.
 * @param {string} raw @returns {string}
 */
function readText(raw) {
  const decoded = raw.replace(/(%[0-9a-f]{2})+/gi, (escapes) => {
    try {
      return decodeURIComponent(escapes);
    } catch {
      return escapes.replace(/%20/g, " ");
    }
  });
  return [decoded, raw.replace(/%20/g, " ")].find((text) => lookUp(text).length) ?? decoded;
}

function followAddress() {
  const [, text, by, at] = /^#?(.*?)(&by=errors)?(?:&at=(\d+\.?\d*,\d+\.?\d*,\d+\.?\d*))?$/.exec(location.hash) ?? [];
  const [zoom, u, v] = at ? at.split(",").map(Number) : [1, 0.5, 0.5];
  clearTimeout(addressTimer);
  Object.assign(view, {zoom, u, v});
  colouring.value = emphasis.measure = by ? "errors" : "load";
  showLegend(emphasis.measure);
  search.value = readText(text);
  select(lookUp(search.value), !at);
  draw();
}

function showAll() {
  visit(null);
  view.zoom = 1;
  limitView();
  viewChanged();
}

/** @param {number} factor */
function zoomAtCentre(factor) {
  zoomBy(factor, MARGIN + span() / 2, canvas.clientHeight / 2);
  viewChanged();
}

/**
 * A trackpad sends many small steps, and a pinch as steps with Ctrl held.
 * @param {WheelEvent} event
 */
function onWheel(event) {
  event.preventDefault();
  const unit = [1, 33, 400][event.deltaMode], right = event.deltaX * unit, down = event.deltaY * unit;
  const growth = Math.max(-0.35, Math.min(0.35, -down * (event.ctrlKey ? 0.01 : 0.0025)));
  if (event.shiftKey) panBy(right || down, 0);
  else if (!event.ctrlKey && (plane ? right !== 0 : Math.abs(right) > Math.abs(down))) panBy(right, down);
  else zoomBy(Math.exp(growth), event.offsetX, event.offsetY);
  viewChanged();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  /** @param {number} right @param {number} down @returns {() => void} */
  const pan = (right, down) => () => {
    panBy((right * span()) / 8, (down * canvas.clientHeight) / 8);
    viewChanged();
  };
  /** @type {Record<string, () => void>} */
  const actions = {
    ArrowLeft: pan(-1, 0), ArrowRight: pan(1, 0), ...(plane && {ArrowUp: pan(0, -1), ArrowDown: pan(0, 1)}),
    "+": () => zoomAtCentre(1.5), "=": () => zoomAtCentre(1.5), "-": () => zoomAtCentre(1 / 1.5),
    0: showAll, Escape: () => visit(null), "/": () => search.select(),
  };
  if (event.target === search && event.key === "Enter") canvas.focus();
  if (event.target === search || event.target === colouring || event.ctrlKey || event.metaKey || event.altKey) return;
  if (!(event.key in actions)) return;
  event.preventDefault();
  actions[event.key]();
}

function listenToPointer() {
  /** @type {?{x: number, y: number}} */
  let held = null;
  let dragged = 0;
  canvas.onpointerdown = (event) => {
    [held, dragged] = [{x: event.clientX, y: event.clientY}, 0];
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onlostpointercapture = () => (held = null);
  canvas.onpointermove = (event) => {
    const device = held ? null : deviceAt(event.offsetX, event.offsetY);
    byId("hint").textContent = device ? `${device.label} (${describeDevice(device)})` : HINT;
    canvas.style.cursor = device ? "pointer" : "grab";
    if (!held) return;
    dragged += Math.hypot(held.x - event.clientX, held.y - event.clientY);
    panBy(held.x - event.clientX, held.y - event.clientY);
    held = {x: event.clientX, y: event.clientY};
    viewChanged();
  };
  canvas.onclick = (event) => {
    const device = deviceAt(event.offsetX, event.offsetY);
    if (dragged < 4) visit(device && whole(device), false);
  };
  canvas.addEventListener("wheel", onWheel, {passive: false});
}

byId("hint").textContent = HINT;
byId("zoom-in").onclick = () => zoomAtCentre(2);
byId("zoom-out").onclick = () => zoomAtCentre(0.5);
byId("show-all").onclick = showAll;
search.oninput = () => {
  select(lookUp(search.value), true);
  viewChanged();
};
colouring.onchange = () => {
  showLegend(emphasis.measure = /** @type {Measure} */ (colouring.value));
  viewChanged();
};
document.onkeydown = onKey;
window.onhashchange = followAddress;
new ResizeObserver(redraw).observe(canvas);
listenToPointer();
showPanel();
followAddress();
