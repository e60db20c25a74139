// @ts-check
// Draws the fabric on a canvas: a row of switches for each level, with each switch's hosts as dots
// below it. Only the horizontal axis zooms, so the levels stay in view at any size. Text from the
// fabric reaches the page only as text nodes and as fillText.
"use strict";

/**
 * What report.c writes. The level is -1 for a node that is not a routed switch.
 * @typedef {object} Data
 * @property {string} time
 * @property {boolean} live
 * @property {boolean} counted Whether error counters have been read.
 * @property {?string} engine
 * @property {[id: number, name: string, guid: string, type: string, lid: number, level: number][]} nodes
 * @property {[a: number, aPort: number, b: number, bPort: number, rate: string, loadFromA: number,
 *     loadFromB: number, errors: number][]} links
 * @property {[kind: string, node: number, port: number, text: string][]} problems
 */
/**
 * @typedef {object} Device
 * @property {string} name
 * @property {string} guid
 * @property {string} type
 * @property {number} lid
 * @property {number} level
 * @property {Link[]} links
 * @property {Device[]} hosts Those drawn below it.
 * @property {boolean} troubled
 * @property {number} place Its position in its row, from 0 to 1.
 * @property {number} x
 * @property {number} y
 */
/**
 * @typedef {{a: Device, aPort: number, b: Device, bPort: number, rate: string, load: number,
 *     errors: number, troubled: boolean}} Link
 * @typedef {{kind: string, device: Device, port: number, text: string}} Problem
 * @typedef {"load" | "errors"} Measure
 */

const IDLE = "#b4bcc6", INK = "#1c2733", PROBLEM = "#c2185b", FOUND = "#0a8f4f";
const COLOURS = {
  load: [IDLE, "#8fbfe0", "#3f8fc7", "#27508f", "#e39a1e", "#cf3f16"],
  errors: [IDLE, "#e6c229", "#e39a1e", "#e06a18", "#cf3f16", "#7a1010"],
};
const MARGIN = 78, LISTED = 100;

/** @param {string} id @returns {HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {number} value @returns {string} */
const figure = (value) => value.toLocaleString("en-US");
/**
 * A managed switch wraps its name, as in MF0;leaf01:MQM8700/U1.
 * @param {Device} device @returns {string}
 */
const label = (device) => device.name.replace(/^MF0;(.+):\w+\/U1$/, "$1") || device.guid;
/** @param {Link} link @param {Device} device @returns {Device} */
const farEnd = (link, device) => (link.a === device ? link.b : link.a);
/** @param {Link} link @param {Device} device @returns {number} */
const portOn = (link, device) => (link.a === device ? link.aPort : link.bPort);
/** @param {Device} device @returns {boolean} */
const isSwitch = (device) => device.type === "switch";
/**
 * The device itself if it has a place in a row, or else the switch that it is drawn below.
 * @param {Device} device @returns {Device | undefined}
 */
const homeOf = (device) =>
  device.level >= 0 ? device : device.links.map((link) => farEnd(link, device)).find(isSwitch);
const collator = new Intl.Collator("en", {numeric: true});

const canvas = /** @type {HTMLCanvasElement} */ (byId("canvas"));
const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
const search = /** @type {HTMLInputElement} */ (byId("search"));
const colouring = /** @type {HTMLSelectElement} */ (byId("colouring"));

// The model.

/** @type {Data} */
const data = JSON.parse(byId("data").textContent || "");
/** @type {Device[]} */
const byNumber = [];
/** @type {Device[]} */
const devices = data.nodes.map(([id, name, guid, type, lid, level]) => (byNumber[id] = {
  name, guid, type, lid, level, links: [], hosts: [], troubled: false, place: 0, x: 0, y: 0,
}));
/** @type {Link[]} */
const links = data.links.map(([a, aPort, b, bPort, rate, out, back, errors]) => ({
  a: byNumber[a], aPort, b: byNumber[b], bPort, rate, load: Math.max(out, back), errors,
  troubled: false,
}));
for (const link of links) for (const end of new Set([link.a, link.b])) end.links.push(link);
/** @type {Problem[]} */
const problems = data.problems.map(([kind, id, port, text]) => {
  const device = byNumber[id];
  const link = device.links.find((candidate) => portOn(candidate, device) === port);
  if (link) link.troubled = true;
  (link && !isSwitch(link.b) ? link.b : device).troubled = true;
  return {kind, device, port, text};
});
const switches = devices.filter(isSwitch);
const trunks = links.filter((link) => isSwitch(link.a) && isSwitch(link.b));
const topLoad = trunks.reduce((most, link) => Math.max(most, link.load), 0);
const usedLoads = trunks.map((link) => link.load).filter(Boolean).sort((a, b) => a - b);
const usualLoad = usedLoads[usedLoads.length >> 1] || 0;

/** The highest value of each colour but the last. Load is judged against the median link's. */
const LIMITS = {
  load: [0, 0.5, 1.05, 1.25, 1.5].map((share) => Math.floor(share * usualLoad)),
  errors: [0, 9, 99, 999, 9999],
};

/** @param {Link} link @param {Measure} measure @returns {number} */
function grade(link, measure) {
  return LIMITS[measure].filter((limit) => link[measure] > limit).length;
}

/** A switch that carries no routes has no level of its own, so its neighbours give it one. */
function fillInLevels() {
  const isTree = switches.some((device) => device.level > 0);
  for (const device of switches.filter((candidate) => candidate.level < 0)) {
    const near = device.links.map((link) => farEnd(link, device));
    const around = near.filter((other) => other.level >= 0).map((other) => other.level);
    const isLeaf = near.filter((other) => other.type === "ca").length > 1;
    device.level = isTree && around.length && !isLeaf ? Math.min(...around) + 1 : 0;
  }
}

/**
 * Orders each row by name, but keeps together the switches that are joined below the top level,
 * and within those the ones joined lower still: the pods of a tree.
 * @returns {Device[][]}
 */
function arrangeRows() {
  const sorted = [...switches].sort((a, b) => a.level - b.level || collator.compare(a.name, b.name));
  const top = sorted.length ? sorted[sorted.length - 1].level : 0;
  /** @type {Map<Device, number>[]} */
  const pods = [];
  for (let level = top - 1; level > 0; level--) {
    /** @type {Map<Device, number>} */
    const pod = new Map();
    sorted.forEach((seed, number) => {
      const queue = [seed];
      for (const device of queue) {
        if (pod.has(device) || !isSwitch(device) || device.level > level) continue;
        pod.set(device, number);
        queue.push(...device.links.map((link) => farEnd(link, device)));
      }
    });
    pods.unshift(pod);
  }
  for (const pod of pods) sorted.sort((a, b) => (pod.get(a) ?? 0) - (pod.get(b) ?? 0));
  const rows = Array.from({length: top + 1}, (_, at) => sorted.filter((one) => one.level === at));
  for (const device of devices.filter((candidate) => candidate.type !== "switch")) {
    const home = homeOf(device);
    if (!home) rows[(device.level = 0)].push(device);
    else if (device.type !== "aggregation node") home.hosts.push(device);
  }
  for (const row of rows) row.forEach((device, at) => (device.place = (at + 0.5) / row.length));
  for (const device of switches) device.hosts.sort((a, b) => collator.compare(a.name, b.name));
  return rows;
}

fillInLevels();
const rows = arrangeRows();
const drawn = rows.flat().flatMap((device) => [device, ...device.hosts]);
const mostHosts = rows.map((row) => Math.max(0, ...row.map((device) => device.hosts.length)));

// The drawing.

/** @type {{zoom: number, left: number, chosen: ?Device, found: Device[], queued: boolean}} */
const view = {zoom: 1, left: 0, chosen: null, found: [], queued: false};
const span = () => Math.max(canvas.clientWidth - MARGIN - 16, 1);
/**
 * The width that each switch of a level has to itself.
 * @param {number} level @returns {number}
 */
const pitch = (level) => (span() * view.zoom) / rows[level].length;
/** @param {Device} device @returns {boolean} */
const isInView = (device) => device.x > MARGIN - 80 && device.x < canvas.clientWidth + 80;

/**
 * How the hosts below a level's switches are laid out: a named list if there is room, else dots.
 * @param {number} level @returns {{named: boolean, columns: number, step: number, height: number}}
 */
function hostGrid(level) {
  const count = mostHosts[level], room = canvas.clientHeight * (level ? 0.1 : 0.46);
  if (pitch(level) >= 135 && count * 12 <= room) {
    const step = Math.min(17, room / Math.max(count, 1));
    return {named: true, columns: 1, step, height: count * step};
  }
  const columns = Math.max(1, Math.min(Math.floor(pitch(level) / 12), Math.ceil(Math.sqrt(count))));
  const lines = Math.ceil(count / columns), step = Math.min(9, (room * 0.6) / Math.max(lines, 1));
  return {named: false, columns, step, height: lines * step};
}

function layOut() {
  view.zoom = Math.max(1, Math.min(view.zoom, (200 * rows[0].length) / span()));
  view.left = Math.max(0, Math.min(view.left, 1 - 1 / view.zoom));
  const bottom = canvas.clientHeight - hostGrid(0).height - 32, top = 26;
  rows.forEach((row, level) => {
    const {named, columns, step} = hostGrid(level);
    for (const device of row) {
      device.x = MARGIN + (device.place - view.left) * span() * view.zoom;
      device.y = bottom - (level * (bottom - top)) / Math.max(rows.length - 1, 1);
      device.hosts.forEach((host, at) => {
        host.x = device.x + (named ? -56 : ((at % columns) - (columns - 1) / 2) * 9);
        host.y = device.y + 22 + Math.floor(at / columns) * step;
      });
    }
  });
}

/** @param {Link[]} group @param {string} colour @param {number} width @param {number} alpha */
function strokeLinks(group, colour, width, alpha) {
  Object.assign(pen, {strokeStyle: colour, lineWidth: width, globalAlpha: alpha});
  for (const {a, b, aPort} of group) {
    if (!a.y || !b.y) continue;
    // Parallel cables fan out a little where there is room.
    const shift = a.level >= 0 && b.level >= 0 && pitch(0) > 60 ? ((aPort % 9) - 4) * 2.5 : 0;
    const rise = Math.min(2 * a.y - 40, 60 + (2 * a.y * Math.abs(a.x - b.x)) / span() / view.zoom);
    pen.beginPath();
    pen.moveTo(a.x + shift, a.y);
    if (a.y === b.y) pen.quadraticCurveTo((a.x + b.x) / 2, a.y - rise, b.x + shift, b.y);
    else pen.lineTo(b.x + shift, b.y);
    pen.stroke();
  }
  pen.globalAlpha = 1;
}

/** The more links share a colour, the fainter each is, so that the rare ones stand out. */
function drawLinks() {
  const measure = /** @type {Measure} */ (colouring.value), chosen = view.chosen;
  const visible = links.filter(({a, b}) => a.level >= 0 && b.level >= 0 && (isInView(a) || isInView(b)));
  COLOURS[measure].forEach((colour, step) => {
    const group = visible.filter((link) => grade(link, measure) === step);
    const alpha = Math.max(0.03, Math.min(0.9, 9 / Math.sqrt(group.length) - 0.02));
    strokeLinks(group, colour, group.length < 100 ? 1.6 : 1, chosen ? Math.max(alpha / 4, 0.01) : alpha);
  });
  const hub = chosen && homeOf(chosen);
  for (const link of hub ? hub.links.filter((one) => one.b.level >= 0) : []) {
    strokeLinks([link], COLOURS[measure][grade(link, measure)], 2, 1);
  }
  pen.setLineDash([7, 4]);
  strokeLinks(visible.filter((link) => link.troubled), PROBLEM, 2, 1);
  pen.setLineDash([]);
}

/** @param {string} text @param {number} width @returns {string} */
function shorten(text, width) {
  const letters = [...text];
  while (letters.length > 1 && pen.measureText(letters.join("")).width > width) {
    letters.splice(-2, 2, "…");
  }
  return letters.join("");
}

/** @param {Device} device */
function drawSwitch(device) {
  const room = pitch(device.level), width = Math.max(1, Math.min(room * 0.86, 150));
  pen.fillStyle = INK;
  pen.fillRect(device.x - width / 2, device.y - 9, width, 18);
  if (width >= 56) {
    Object.assign(pen, {fillStyle: "#fff", textAlign: "center"});
    pen.fillText(shorten(label(device), width - 6), device.x, device.y);
  }
  const {named, step} = hostGrid(device.level);
  const wide = Math.max(1, Math.min(6, room * 0.7)), high = Math.max(1, Math.min(6, step - 1.5));
  pen.textAlign = "left";
  for (const host of device.hosts) {
    const worst = Math.max(...host.links.map((link) => grade(link, "errors")));
    pen.fillStyle = worst ? COLOURS.errors[worst] : "#6b7886";
    pen.fillRect(host.x - wide / 2, host.y - high / 2, wide, high);
    pen.fillStyle = INK;
    if (named) pen.fillText(shorten(label(host), Math.min(room - 20, 190)), host.x + 10, host.y);
  }
}

/** @param {Device[]} group @param {string} colour @param {number} radius */
function ring(group, colour, radius) {
  Object.assign(pen, {strokeStyle: colour, lineWidth: 2.5});
  for (const device of group.filter((one) => one.y && isInView(one))) {
    const width = device.level < 0 ? 0 : Math.min(pitch(device.level) * 0.86, 150) / 2;
    const height = device.level < 0 ? 0 : 8;
    pen.strokeRect(device.x - width - radius, device.y - height - radius, 2 * (width + radius),
      2 * (height + radius));
  }
}

function drawRowNames() {
  Object.assign(pen, {fillStyle: "#fff", textAlign: "left"});
  pen.fillRect(0, 0, MARGIN - 8, canvas.clientHeight);
  pen.fillStyle = INK;
  rows.forEach((row, level) => {
    if (!row.length) return;
    const name = !switches.length ? "Hosts" : rows.length === 1 ? "Switches" : level ? `Level ${level + 1}` : "Leaves";
    pen.fillText(name, 14, row[0].y - 6);
    pen.fillText(figure(row.length), 14, row[0].y + 7);
    if (!level && mostHosts[0]) pen.fillText("Hosts", 14, row[0].y + 28);
  });
}

function draw() {
  view.queued = false;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, {font: "11px system-ui, sans-serif", textBaseline: "middle"});
  layOut();
  drawLinks();
  rows.flat().filter(isInView).forEach(drawSwitch);
  ring(devices.filter((device) => device.troubled), PROBLEM, 5);
  ring(view.chosen ? [view.chosen] : view.found, FOUND, view.chosen ? 8 : 4);
  drawRowNames();
}

function redraw() {
  if (!view.queued) requestAnimationFrame(draw);
  view.queued = true;
}

/** @param {number} factor @param {number} x What is at this position stays there. */
function zoomBy(factor, x) {
  const share = (x - MARGIN) / span(), fixed = view.left + share / view.zoom;
  view.zoom = Math.max(1, Math.min(view.zoom * factor, (200 * rows[0].length) / span()));
  view.left = fixed - share / view.zoom;
  redraw();
}

/** @param {MouseEvent} event @returns {?Device} */
function deviceAt(event) {
  let best = null, least = 12;
  for (const device of drawn) {
    const half = device.level < 0 ? 0 : Math.min(pitch(device.level) * 0.43, 75);
    const across = Math.max(0, Math.abs(device.x - event.offsetX) - half);
    const distance = Math.hypot(across, device.y - event.offsetY);
    if (distance < least) [best, least] = [device, distance];
  }
  return best;
}

// The panel.

/** @param {string} tag @param {string} style @param {...(string | Node)} parts @returns {HTMLElement} */
function element(tag, style, ...parts) {
  const made = document.createElement(tag);
  made.className = style;
  made.append(...parts);
  return made;
}

/** @param {Device} device @param {number} [port] @returns {HTMLElement} */
function button(device, port) {
  const made = element("button", "", label(device) + (port ? `:${port}` : ""));
  made.title = device.guid;
  made.onclick = () => choose(device, true);
  return made;
}

/**
 * @template T
 * @param {string} id @param {string} title @param {T[]} items
 * @param {(item: T) => (string | Node)[]} describe @param {number} [limit]
 */
function showList(id, title, items, describe, limit = LISTED) {
  const shown = items.slice(0, limit).map((item) => element("div", "row", ...describe(item)));
  if (items.length > limit) {
    const more = element("button", "", `Show more of the ${figure(items.length)}`);
    more.onclick = () => showList(id, title, items, describe, limit * 10);
    shown.push(more);
  }
  byId(id).replaceChildren(...(title ? [element("h2", "", title)] : []), ...shown);
}

/** @param {Link} link @returns {HTMLElement} */
function linkFacts(link) {
  const facts = [link.rate];
  if (isSwitch(link.b) && topLoad) facts.push(`${figure(link.load)} routes`);
  if (link.errors) facts.push(`${figure(link.errors)} errors`);
  return element("span", "note", ` ${facts.join(", ")}`);
}

/** @param {Problem} problem @returns {(string | Node)[]} */
function describeProblem({kind, device, port, text}) {
  return [element("span", "kind", kind), button(device, port), element("div", "", text)];
}

/** @param {?Device} device @param {boolean} [reveal] Whether to zoom in on it. */
function choose(device, reveal) {
  view.chosen = device;
  redraw();
  if (!device) return byId("details").replaceChildren();
  const own = [...device.links].sort((a, b) => portOn(a, device) - portOn(b, device));
  showList("details", label(device), own, (link) => {
    const far = farEnd(link, device), mark = link.troubled ? [element("span", "kind", "!")] : [];
    return [...mark, `${portOn(link, device)} → `, button(far, portOn(link, far)), linkFacts(link)];
  });
  byId("details").children[0].after(element("p", "note", `${device.type}, ${device.guid}, LID ${device.lid}`));
  const anchor = homeOf(device);
  if (!reveal || !anchor) return;
  if (anchor !== device) view.zoom = (140 * rows[0].length) / span();
  view.left = anchor.place - 0.5 / Math.max(view.zoom, 1);
  byId("details").scrollIntoView({block: "nearest"});
}

function find() {
  const words = search.value.trim().toLowerCase();
  const exact = devices.filter((one) => [one.name.toLowerCase(), one.guid, `${one.lid}`].includes(words));
  view.found = !words ? [] : exact.length ? exact : devices.filter((one) =>
    one.name.toLowerCase().includes(words) || (words.length > 5 && one.guid.includes(words)));
  const count = view.found.length, title = !words || count === 1 ? "" : `${figure(count)} nodes fit`;
  showList("matches", title, count === 1 ? [] : view.found, (device) => [button(device)], 12);
  choose(count === 1 ? view.found[0] : null, true);
}

function showMeasure() {
  const measure = /** @type {Measure} */ (colouring.value), limits = LIMITS[measure];
  const measured = measure === "load" ? trunks : links;
  const used = new Set(measured.map((link) => grade(link, measure)));
  /** @param {string} colour @param {string} text @returns {HTMLElement} */
  const key = (colour, text) => {
    const swatch = element("i", "");
    swatch.style.background = colour;
    return element("span", "", swatch, text);
  };
  /** @param {number} step @returns {string} */
  const range = (step) => !step ? "none" : step === limits.length ? `over ${figure(limits[step - 1])}`
    : `up to ${figure(limits[step])}`;
  byId("legend").replaceChildren(
    ...COLOURS[measure].flatMap((colour, step) => (used.has(step) ? [key(colour, range(step))] : [])),
    ...(problems.length ? [key(PROBLEM, "problem")] : []));
  const worst = measured.filter((link) => link[measure]).sort((a, b) => b[measure] - a[measure]);
  const title = measure === "load" ? (worst.length ? "Links with the most routes" : "")
    : worst.length ? "Links with the most errors"
      : data.counted ? "No link has counted an error" : "Error counters have not been read";
  showList("worst", title, worst, (link) =>
    [button(link.a, link.aPort), " – ", button(link.b, link.bPort), linkFacts(link)], 8);
  redraw();
}

function listen() {
  const hint = "Scroll to zoom, drag to move, click a node to see its links.";
  let dragged = 0;
  byId("hint").textContent = hint;
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoomBy(event.deltaY < 0 ? 1.4 : 1 / 1.4, event.offsetX);
  }, {passive: false});
  canvas.onpointerdown = () => (dragged = 0);
  canvas.onpointermove = (event) => {
    const device = deviceAt(event);
    byId("hint").textContent = device ? `${label(device)} (${device.guid}, LID ${device.lid})` : hint;
    if (!event.buttons) return;
    dragged += Math.abs(event.movementX);
    view.left -= event.movementX / span() / view.zoom;
    redraw();
  };
  canvas.onclick = (event) => dragged < 4 && choose(deviceAt(event));
  byId("zoom-in").onclick = () => zoomBy(2, MARGIN + span() / 2);
  byId("zoom-out").onclick = () => zoomBy(0.5, MARGIN + span() / 2);
  byId("show-all").onclick = () => {
    search.value = "";
    view.zoom = 1;
    find();
  };
  search.oninput = find;
  colouring.onchange = showMeasure;
  window.onresize = redraw;
}

byId("summary").textContent = [
  `${figure(switches.length)} switches`,
  `${figure(devices.filter((device) => device.type === "ca").length)} host adapters`,
  `${figure(links.length)} links`,
  data.engine ? `routed by ${data.engine}` : "not routed by this SM",
  `${data.live ? "live" : "offline"}, ${data.time.slice(0, 16).replace("T", " ")} UTC`,
].join(" · ");
showList("problems", problems.length ? `Problems (${figure(problems.length)})` : "No problems",
  problems, describeProblem);
listen();
showMeasure();
// report.html#NAME opens with that node found.
search.value = decodeURIComponent(location.hash.slice(1));
find();
draw();
