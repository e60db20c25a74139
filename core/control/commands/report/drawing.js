// @ts-check
// Paints the canvas, and tells what is at a point of it.
"use strict";

/** @typedef {"load" | "errors"} Measure */

const IDLE = "#b4bcc6", INK = "#1c2733", FAINT = "#6b7886", PROBLEM = "#c2185b", FOUND = "#0a8f4f";
const COLOURS = {
  load: [IDLE, "#8fbfe0", "#3f8fc7", "#27508f", "#e39a1e", "#cf3f16"],
  errors: [IDLE, "#e6c229", "#e39a1e", "#e06a18", "#cf3f16", "#7a1010"],
};
/** More lines of one colour than this are a haze, of which a sample looks the same. */
const MOST_LINES = 2500;

const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
/** @type {{measure: Measure, chosen: ?Spot, found: Spot[]}} */
const emphasis = {measure: "load", chosen: null, found: []};

const usedLoads = trunks.map((link) => link.load).filter(Boolean).sort((a, b) => a - b);
/** The highest value of each colour but the last. Load is judged against the median link's. */
const LIMITS = {
  load: [0, 0.5, 1.05, 1.25, 1.5].map((share) => Math.floor(share * (usedLoads[usedLoads.length >> 1] ?? 0))),
  errors: [0, 9, 99, 999, 9999],
};

/** @param {Link} link @param {Measure} measure @returns {number} */
function grade(link, measure) {
  const step = LIMITS[measure].findIndex((limit) => link[measure] <= limit);
  return step < 0 ? LIMITS[measure].length : step;
}

/**
 * An aggregation node is drawn as its switch.
 * @param {Device} device @returns {Device}
 */
const drawnAs = (device) => (device.type === "aggregation node" && device.home) || device;
let canvasWidth = 0, canvasHeight = 0;
/** @param {Device} device @returns {boolean} */
const isNear = (device) => Math.abs(device.x - canvasWidth / 2) < canvasWidth / 2 + 4 * WIDEST_NAME &&
  Math.abs(device.y - canvasHeight / 2) < canvasHeight / 2 + WIDEST_NAME;
/** @param {Device} device @returns {boolean} */
const isInView = (device) => device.x > -40 && device.x < canvasWidth + 40 &&
  device.y > -40 && device.y < canvasHeight + 40;

/**
 * Cables leave a wide switch in the order of its ports, so that parallel ones can be told apart.
 * @param {Device} device @param {number} port @param {number[]} widths By row. @returns {[number, number]}
 */
function plugOf(device, port, widths) {
  const {x, y, home, portCount, gone} = drawnAs(device), width = home || gone ? 0 : widths[rowOf(drawnAs(device))];
  return [x + (width > 40 ? (port / (portCount + 1) - 0.5) * Math.min(width, plane ? 14 : width) : 0), y];
}

/** @returns {number[]} */
const boxWidths = () => rows.map((_, row) => boxSize(row).width);

/** @param {Link[]} group @param {string} colour @param {number} width @param {number} alpha */
function strokeLinks(group, colour, width, alpha) {
  const widths = boxWidths();
  Object.assign(pen, {strokeStyle: colour, lineWidth: width, globalAlpha: alpha});
  for (const link of group) {
    const [[x, y], [toX, toY]] = [plugOf(link.a, link.aPort, widths), plugOf(link.b, link.bPort, widths)]
      .sort((a, b) => a[0] + a[1] / 4 - b[0] - b[1] / 4);
    const rise = plane ? (toX - x) * link.bend : Math.min(40 + (toX - x) * link.bend, 2 * y - 8);
    pen.beginPath();
    pen.moveTo(x, y);
    if (link.bend) pen.quadraticCurveTo((x + toX) / 2 + (toY - y) * link.bend, (y + toY) / 2 - rise, toX, toY);
    else pen.lineTo(toX, toY);
    pen.stroke();
  }
  pen.globalAlpha = 1;
}

/** The more links share a colour, the fainter each is, so that the rare ones stand out. */
function drawLinks() {
  const {measure, chosen} = emphasis;
  const visible = links.filter(({a, b, lost}) => !lost && !a.home && !b.home && (isInView(a) || isInView(b)));
  COLOURS[measure].forEach((colour, step) => {
    const all = visible.filter((link) => grade(link, measure) === step), share = MOST_LINES / all.length;
    const group = all.filter((_, at) => (at * 0.618034) % 1 < share);
    const alpha = Math.max(0.1, Math.min(0.9, (plane ? 14 : 9) / Math.sqrt(group.length) - 0.02));
    strokeLinks(group, colour, group.length < 100 ? 1.6 : 1, chosen ? alpha / 3 : alpha);
  });
  const hub = chosen && (chosen.device.home ?? chosen.device);
  for (const link of hub?.links.filter(({a, b, lost}) => !lost && !a.home && !b.home) ?? []) {
    strokeLinks([link], COLOURS[measure][grade(link, measure)], 1.6, chosen?.port ? 0.6 : 1);
  }
  const chosenLink = chosen && linkAt(chosen);
  if (chosenLink) strokeLinks([chosenLink], FOUND, 7, 0.45);
  const troubled = problems.flatMap(({link}) => (link ? [link] : []));
  strokeLinks(troubled.filter((link) => !link.lost), PROBLEM, 2, 1);
  pen.setLineDash([6, 4]);
  strokeLinks(troubled.filter((link) => link.lost), PROBLEM, 2, 1);
  pen.setLineDash([]);
}

/**
 * What has been painted for each node, in the order of painting.
 * @type {Map<Device, {left: number, top: number, width: number, height: number}>}
 */
const areas = new Map();

/**
 * A node that has left is hollow.
 * @param {Device} device @param {string} colour @param {number} width @param {number} height
 */
function drawBox(device, colour, width, height) {
  const left = device.x - width / 2, top = device.y - height / 2;
  Object.assign(pen, {fillStyle: device.gone ? "#fff" : colour, strokeStyle: PROBLEM, lineWidth: 1});
  pen.fillRect(left, top, width, height);
  if (device.gone) pen.strokeRect(left, top, width, height);
  areas.set(device, {left, top, width, height});
}

/** @param {Device} host @param {ReturnType<typeof hostGrid>} grid @param {number} dotWidth */
function drawHost(host, {named, across, down}, dotWidth) {
  const worst = host.links.reduce((most, link) => Math.max(most, grade(link, "errors")), 0);
  drawBox(host, worst ? COLOURS.errors[worst] : FAINT, dotWidth, Math.max(1, Math.min(6, down - 1.5)));
  if (!named) return;
  const name = shortName(host, Math.floor((across - 26) / LETTER));
  Object.assign(pen, {fillStyle: host.gone ? PROBLEM : INK, textAlign: "left"});
  pen.fillText(name, host.x + 8, host.y);
  areas.set(host, {left: host.x - 4, top: host.y - LINE / 2, width: 14 + name.length * LETTER, height: LINE});
}

/** @param {Device[]} members @param {number} row */
function drawRow(members, row) {
  const {width, height} = boxSize(row), grid = hostGrid(row), room = pitch(row);
  for (const device of members.filter(isNear)) {
    for (const host of !plane || room > 36 ? device.hosts : []) {
      drawHost(host, grid, Math.max(1, Math.min(6, room * 0.7)));
    }
    drawBox(device, isSwitch(device) ? INK : FAINT, width, height);
    const name = height > 12 && shortName(device, Math.floor((width - 4) / LETTER));
    Object.assign(pen, {fillStyle: device.gone ? PROBLEM : "#fff", textAlign: "center"});
    if (name) pen.fillText(name, device.x, device.y);
  }
}

/**
 * A host that is too small to draw is marked at its switch.
 * @param {Device[]} group @param {string} colour @param {number} gap
 */
function frame(group, colour, gap) {
  Object.assign(pen, {strokeStyle: colour, lineWidth: 2});
  for (const device of group) {
    const area = areas.get(device) ?? areas.get(device.home ?? device);
    const rise = area?.height === LINE ? 0 : gap;
    if (area) pen.strokeRect(area.left - gap, area.top - rise, area.width + 2 * gap, area.height + 2 * rise);
  }
}

/**
 * Names the chosen port beside its plug, and the far end of its cable.
 * @param {Spot} spot
 */
function drawPortTags(spot) {
  const link = linkAt(spot), isFirst = link?.a === spot.device && link.aPort === spot.port;
  const far = link && (isFirst ? {device: link.b, port: link.bPort} : {device: link.a, port: link.aPort});
  for (const {device, port} of far ? [far, spot] : [spot]) {
    if (device.home) continue;
    const [x, y] = plugOf(device, port, boxWidths()), text = spotLabel({device, port});
    const width = text.length * LETTER + 8;
    const left = Math.max(MARGIN, Math.min(x - width / 2, canvasWidth - width));
    const top = Math.max(0, Math.min(y - 29, canvasHeight - 16));
    pen.fillStyle = FOUND;
    pen.fillRect(left, top, width, 16);
    Object.assign(pen, {fillStyle: "#fff", textAlign: "center"});
    pen.fillText(text, left + width / 2, top + 8);
  }
}

function drawCaptions() {
  Object.assign(pen, {fillStyle: "#fff", textAlign: "left"});
  pen.fillRect(0, 0, MARGIN, canvasHeight);
  pen.fillStyle = INK;
  if (plane) return pen.fillText(plane.title, 12, 10);
  rows.forEach((members, row) => {
    if (!members.length) return;
    pen.fillText(row ? `Tier ${row + 1}` : "Leaves", 12, members[0].y - 6);
    pen.fillText(`${members.filter((device) => !device.gone).length}`, 12, members[0].y + 7);
    if (!row && mostHosts[0]) pen.fillText("Hosts", 12, members[0].y + 26);
  });
}

function draw() {
  [canvasWidth, canvasHeight] = [canvas.clientWidth, canvas.clientHeight];
  canvas.width = canvasWidth * devicePixelRatio;
  canvas.height = canvasHeight * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, {font: "11px ui-monospace, monospace", textBaseline: "middle"});
  layOut();
  areas.clear();
  drawLinks();
  rows.forEach(drawRow);
  const {chosen, found} = emphasis;
  frame(problems.flatMap(({spot, link}) => !link ? (spot ? [spot.device] : [])
    : link.a.home || link.b.home ? [link.a.home ? link.a : link.b] : [link.a, link.b]), PROBLEM, 2);
  frame((chosen ? [chosen] : found).map(({device}) => device), FOUND, 4);
  if (chosen?.port) drawPortTags(chosen);
  drawCaptions();
}

/** @param {number} x @param {number} y @returns {?Device} */
function deviceAt(x, y) {
  let best = null, least = 8;
  for (const [device, {left, top, width, height}] of x < MARGIN ? [] : areas) {
    const distance = Math.hypot(Math.max(left - x, x - left - width, 0), Math.max(top - y, y - top - height, 0));
    if (distance < least) [best, least] = [device, distance];
  }
  return best;
}
