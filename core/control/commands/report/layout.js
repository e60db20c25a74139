// @ts-check
// Where each node is. A tree has a row for each tier, and only its width zooms, so that the tiers
// stay in view at any size. Any other fabric lies in a plane. Hosts hang below their switches.
"use strict";

const canvas = /** @type {HTMLCanvasElement} */ (byId("canvas"));
const LETTER = 6.7, LINE = 14, NAME_WIDTH = 150, WIDEST_NAME = 330;

/** The centre of the canvas shows (u, v). */
const view = {zoom: 1, u: 0.5, v: 0.5};

for (const device of devices.filter((one) => !isSwitch(one))) {
  const cables = [...device.links].sort((a, b) => Number(a.lost) - Number(b.lost));
  device.home = cables.map((link) => farEnd(link, device)).find(isSwitch) ?? null;
  if (device.type !== "aggregation node") device.home?.hosts.push(device);
}
/** Those with a place of their own. */
const anchors = devices.filter((device) => !device.home).sort(byLabel);
for (const device of anchors) device.hosts.sort(byLabel);
const isTree = anchors.some((device) => device.tier > 1);

/**
 * Orders each row by name, but keeps together the switches that are joined below the top tier, and
 * within those the ones joined lower still: the pods.
 * @returns {Device[][]}
 */
function arrangeRows() {
  for (const device of anchors) device.tier ||= 1;
  const sorted = [...anchors].sort((a, b) => a.tier - b.tier), top = sorted[sorted.length - 1].tier;
  const numbers = new Map(sorted.map((device, number) => [device, number]));
  const pods = new Sets(sorted.length);
  for (let tier = 2; tier < top; tier++) {
    for (const {a, b, problem, lost} of trunks) {
      if (Math.max(a.tier, b.tier) !== tier || (problem && !lost)) continue;
      pods.unite(numbers.get(a) ?? 0, numbers.get(b) ?? 0);
    }
    /** @type {number[]} */
    const podOf = [];
    pods.list().forEach((members, pod) => members.forEach((member) => (podOf[member] = pod)));
    sorted.sort((a, b) => podOf[numbers.get(a) ?? 0] - podOf[numbers.get(b) ?? 0]);
  }
  const found = upTo(top).map((row) => sorted.filter((device) => device.tier === row + 1));
  for (const row of found) row.forEach((device, at) => (device.u = (at + 0.5) / row.length));
  for (const link of trunks) link.bend = link.a.tier === link.b.tier ? 0.12 : 0;
  return found;
}

/** Returns the size of the plane, in units of the gap between close switches. */
function arrangePlane() {
  const {title, points, bend} = findShape(anchors);
  const [width, height] = [0, 1].map((side) => {
    const all = points.map((point) => point[side]), least = Math.min(...all), size = Math.max(...all) - least;
    const margin = 0.8 + size * 0.04;
    anchors.forEach((device, at) => (device[side ? "v" : "u"] = (all[at] - least + margin) / (size + 2 * margin)));
    return size + 2 * margin;
  });
  const numbers = new Map(anchors.map((device, number) => [device, number]));
  for (const link of trunks) link.bend = bend(numbers.get(link.a) ?? 0, numbers.get(link.b) ?? 0);
  return {title, width, height};
}

const rows = isTree ? arrangeRows() : [anchors];
const plane = isTree ? null : arrangePlane();
const mostHosts = rows.map((row) => row.reduce((most, device) => Math.max(most, device.hosts.length), 0));
/** The room for the names of the rows. */
const MARGIN = isTree ? 64 : 0;

/** @param {Device} device @returns {number} */
const rowOf = (device) => (isTree ? device.tier - 1 : 0);
/** @returns {number} */
const span = () => Math.max(canvas.clientWidth - MARGIN - 8, 1);

/**
 * The size of the whole drawing, in pixels.
 * @returns {{width: number, height: number}}
 */
function drawingSize() {
  if (!plane) return {width: span() * view.zoom, height: canvas.clientHeight};
  const unit = Math.min(span() / plane.width, canvas.clientHeight / plane.height) * view.zoom;
  return {width: unit * plane.width, height: unit * plane.height};
}

/**
 * The width that each switch of a row has to itself.
 * @param {number} row @returns {number}
 */
const pitch = (row) => drawingSize().width / (plane ? plane.width : Math.max(rows[row].length, 1));
/** @param {number} row @returns {number} */
const linesOfNames = (row) => (plane ? 8 : Math.max(1, Math.floor((canvas.clientHeight * (row ? 0.1 : 0.42)) / LINE)));
/** @param {number} row @returns {number} */
const columnsOfNames = (row) => Math.max(1, Math.ceil(mostHosts[row] / linesOfNames(row)));
/**
 * The zoom at which each column of names in a row is that wide.
 * @param {number} row @param {number} width @returns {number}
 */
const zoomForNames = (row, width) => (width * columnsOfNames(row) * view.zoom) / pitch(row);

/**
 * How the hosts below a row's switches are laid out: as names if there is room, else as dots.
 * @param {number} row @returns {{named: boolean, columns: number, across: number, down: number, height: number}}
 */
function hostGrid(row) {
  const count = mostHosts[row], room = pitch(row);
  let columns = columnsOfNames(row);
  if (room >= NAME_WIDTH * columns) {
    const across = Math.min(room / columns, WIDEST_NAME);
    return {named: true, columns, across, down: LINE, height: Math.ceil(count / columns) * LINE};
  }
  columns = Math.max(1, Math.min(Math.floor(room / 12), plane ? count : Math.ceil(Math.sqrt(count))));
  const lines = Math.ceil(count / columns), height = plane ? room * 0.3 : canvas.clientHeight * (row ? 0.06 : 0.25);
  const down = Math.min(9, height / Math.max(lines, 1));
  return {named: false, columns, across: 9, down, height: lines * down};
}

/** @param {number} row @returns {{width: number, height: number}} */
function boxSize(row) {
  const width = Math.max(1, Math.min(pitch(row) * (plane ? 0.72 : 0.88), WIDEST_NAME));
  return {width, height: plane ? Math.max(1, Math.min(18, pitch(row) * 0.45)) : 18};
}

function limitView() {
  const most = Math.max(...rows.map((_, row) => zoomForNames(row, WIDEST_NAME)));
  view.zoom = Math.max(1, Math.min(view.zoom, most));
  const {width, height} = drawingSize();
  /** @param {number} value @param {number} shown @returns {number} */
  const within = (value, shown) => (shown >= 1 ? 0.5 : Math.max(shown / 2, Math.min(value, 1 - shown / 2)));
  view.u = within(view.u, span() / width);
  view.v = within(view.v, canvas.clientHeight / height);
}

function layOut() {
  limitView();
  const {width, height} = drawingSize(), centre = MARGIN + span() / 2, middle = canvas.clientHeight / 2;
  const bottom = canvas.clientHeight - hostGrid(0).height - 30, rise = (bottom - 30) / Math.max(rows.length - 1, 1);
  rows.forEach((members, row) => {
    const {named, columns, across, down} = hostGrid(row), drop = boxSize(row).height / 2 + (named ? 14 : down);
    for (const device of members) {
      device.x = centre + (device.u - view.u) * width;
      device.y = plane ? middle + (device.v - view.v) * height : bottom - row * rise;
      const lines = Math.ceil(device.hosts.length / columns);
      const left = device.x - (named ? (columns * across) / 2 - 16 : ((columns - 1) * across) / 2);
      device.hosts.forEach((host, at) => {
        host.x = left + (named ? Math.floor(at / lines) : at % columns) * across;
        host.y = device.y + drop + (named ? at % lines : Math.floor(at / columns)) * down;
      });
    }
  });
}

/**
 * What is at (x, y) stays there.
 * @param {number} factor @param {number} x @param {number} y
 */
function zoomBy(factor, x, y) {
  const right = x - MARGIN - span() / 2, down = y - canvas.clientHeight / 2, before = view.zoom;
  view.zoom *= factor;
  const {u, v} = view;
  limitView();
  Object.assign(view, {u, v});
  panBy(right * (view.zoom / before - 1), down * (view.zoom / before - 1));
}

/**
 * Moves the view by so many pixels.
 * @param {number} right @param {number} down
 */
function panBy(right, down) {
  const {width, height} = drawingSize();
  view.u += right / width;
  view.v += down / height;
  limitView();
}

/**
 * Centres on a spot, close enough to read it.
 * @param {Spot} spot
 */
function bringIntoView(spot) {
  const link = linkAt(spot), far = link && farEnd(link, spot.device);
  const subject = far && far.home === spot.device ? far : spot.device, anchor = subject.home ?? subject;
  const row = rowOf(anchor), wanted = Math.min(subject.label.length * LETTER + 40, WIDEST_NAME);
  view.zoom = subject.home ? zoomForNames(row, Math.max(wanted, NAME_WIDTH + 1))
    : zoomForNames(row, wanted / 0.72) / columnsOfNames(row);
  Object.assign(view, {u: anchor.u, v: anchor.v});
  layOut();
  const aside = anchor.hosts.includes(subject) ? subject.x - anchor.x : 0;
  if (Math.abs(aside) > span() / 4) panBy(aside, 0);
}
