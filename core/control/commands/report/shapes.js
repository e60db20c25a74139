// @ts-check
// Finds the shape of a fabric that is no tree from its cables alone, since names and port numbers
// may say nothing. A torus, a mesh and a HyperX are lattices, and a dragonfly is a ring of groups.
"use strict";

/**
 * Switches are numbered by name. `edges` has a map for each, from its neighbours to edge numbers.
 * @typedef {{edges: Map<number, number>[], ports: number[]}} Net
 * @typedef {object} Shape
 * @property {string} title
 * @property {[number, number][]} points By switch, about 1 apart where they are closest.
 * @property {(a: number, b: number) => number} bend
 */

/** @param {number} count @returns {number[]} */
const upTo = (count) => Array.from({length: count}, (_, index) => index);

class Sets {
  /** @param {number} count */
  constructor(count) {
    this.leaders = upTo(count);
  }

  /** @param {number} member @returns {number} */
  leader(member) {
    const leaders = this.leaders;
    while (leaders[member] !== member) member = leaders[member] = leaders[leaders[member]];
    return member;
  }

  /** @param {number} a @param {number} b */
  unite(a, b) {
    this.leaders[this.leader(a)] = this.leader(b);
  }

  /** @returns {number[][]} In the order of their first members. */
  list() {
    /** @type {Map<number, number[]>} */
    const sets = new Map();
    this.leaders.forEach((_, member) => {
      if (!sets.get(this.leader(member))?.push(member)) sets.set(this.leader(member), [member]);
    });
    return [...sets.values()];
  }
}

/** @param {Device[]} members @returns {Net} */
function makeNet(members) {
  const numbers = new Map(members.map((device, number) => [device, number]));
  /** @type {Net} */
  const net = {edges: members.map(() => new Map()), ports: []};
  for (const link of trunks) {
    const a = numbers.get(link.a) ?? 0, b = numbers.get(link.b) ?? 0;
    if (a === b || net.edges[a].has(b)) continue;
    net.edges[a].set(b, net.ports.length);
    net.edges[b].set(a, net.ports.length);
    net.ports.push(Math.min(link.aPort, link.bPort));
  }
  return net;
}

/** @param {Net} net @param {(a: number, b: number, edge: number) => void} visit */
function forEachEdge(net, visit) {
  net.edges.forEach((near, a) => near.forEach((edge, b) => a < b && visit(a, b, edge)));
}

/**
 * In a lattice, the opposite sides of a square run along the same axis, and so do the sides of a
 * triangle. Returns the sets of edges that this joins, and the pairs of edges that meet in a square.
 * @param {Net} net @returns {{sets: Sets, corners: number[]}}
 */
function findParallels(net) {
  const sets = new Sets(net.ports.length);
  /** @type {number[]} */
  const corners = [];
  net.edges.forEach((near, a) => {
    /** @type {Map<number, [number, number][]>} */
    const ways = new Map();
    near.forEach((first, middle) => net.edges[middle].forEach((second, far) => {
      if (far <= a) return;
      if (near.has(far)) sets.unite(first, second);
      else if (!ways.get(far)?.push([first, second])) ways.set(far, [[first, second]]);
    }));
    for (const [one, other, third] of ways.values()) {
      if (!other || third) continue;
      sets.unite(one[0], other[1]);
      sets.unite(one[1], other[0]);
      corners.push(one[0], one[1]);
    }
  });
  return {sets, corners};
}

/**
 * Sets of parallel edges that never meet in a square lie along one axis. The small sets that missing
 * cables leave say too little, and are put aside.
 * @param {Net} net @returns {number[][]} The edges along each axis.
 */
function findAxes(net) {
  const {sets, corners} = findParallels(net), count = net.ports.length;
  /** @type {Set<number>} */
  const crossings = new Set();
  for (let at = 0; at < corners.length; at += 2) {
    const one = sets.leader(corners[at]), other = sets.leader(corners[at + 1]);
    crossings.add(one * count + other).add(other * count + one);
  }
  /** @type {number[][][]} */
  const axes = [];
  for (const set of sets.list().sort((a, b) => b.length - a.length)) {
    const fitting = axes.filter((axis) =>
      axis.every((other) => !crossings.has(sets.leader(set[0]) * count + sets.leader(other[0]))));
    if (set.length < 2 || (fitting.length > 1 && axes.length > 1)) continue;
    if (fitting.length) fitting[0].push(set);
    else axes.push([set]);
  }
  return axes.map((axis) => axis.flat());
}

/**
 * Cuts the lattice across one axis, and numbers the slices in the order in which they follow each
 * other. A switch that has too few cables to show its slice gets -1.
 * @param {Net} net @param {number[]} axisOf By edge. @param {number} axis
 * @returns {{places: number[], size: number, isFull: boolean}}
 */
function sliceAlong(net, axisOf, axis) {
  const sets = new Sets(net.edges.length);
  forEachEdge(net, (a, b, edge) => axisOf[edge] >= 0 && axisOf[edge] !== axis && sets.unite(a, b));
  const all = sets.list(), largest = all.reduce((most, set) => Math.max(most, set.length), 0);
  const slices = all.filter((set) => set.length * 2 > largest), sliceOf = net.edges.map(() => -1);
  slices.forEach((set, slice) => set.forEach((member) => (sliceOf[member] = slice)));
  const beside = slices.map(() => /** @type {Set<number>} */ (new Set()));
  forEachEdge(net, (a, b, edge) => {
    if (axisOf[edge] !== axis || sliceOf[a] < 0 || sliceOf[b] < 0) return;
    beside[sliceOf[a]].add(sliceOf[b]);
    beside[sliceOf[b]].add(sliceOf[a]);
  });
  const order = walkOrder(beside, Math.max(0, beside.findIndex((near) => near.size === 1)));
  return {
    places: sliceOf.map((slice) => order.indexOf(slice)), size: slices.length,
    isFull: beside.some((near) => near.size > 2),
  };
}

/**
 * Depth first, lowest neighbour first.
 * @param {Iterable<number>[]} beside @param {number} start @returns {number[]}
 */
function walkOrder(beside, start) {
  /** @type {Set<number>} */
  const seen = new Set();
  const stack = [...upTo(beside.length).reverse(), ...(beside.length ? [start] : [])];
  for (let at; (at = stack.pop()) !== undefined;) {
    if (!seen.has(at)) stack.push(...[...beside[at]].sort((a, b) => b - a));
    seen.add(at);
  }
  return [...seen];
}

/**
 * A ring of four is a square, and so looks like two axes of two. Those on the same ports go together.
 * @param {Net} net @returns {{places: number[], size: number, isFull: boolean}[]}
 */
function findDimensions(net) {
  /** @param {number[]} edges @returns {number} */
  const usualPort = (edges) => edges.reduce((sum, edge) => sum + net.ports[edge], 0) / edges.length;
  const axes = findAxes(net).sort((a, b) => usualPort(a) - usualPort(b)), axisOf = net.ports.map(() => -1);
  if (axes.length < 2 || axes.length > 14) return [];
  axes.forEach((edges, axis) => edges.forEach((edge) => (axisOf[edge] = axis)));
  const dimensions = axes.map((_, axis) => sliceAlong(net, axisOf, axis)).filter(({size}) => size > 1);
  for (let first, second; (second = dimensions.filter(({size}) => size === 2))[1] && dimensions.length > 2;) {
    [first] = second;
    const high = second[1].places;
    first.places = first.places.map((low, at) => (low < 0 || high[at] < 0 ? -1 : 2 * high[at] + (low ^ high[at])));
    first.size = 4;
    dimensions.splice(dimensions.indexOf(second[1]), 1);
  }
  return dimensions.sort((a, b) => b.size - a.size);
}

/**
 * The third axis runs diagonally, and further axes repeat the whole.
 * @param {Net} net @returns {?Shape}
 */
function asLattice(net) {
  const dimensions = findDimensions(net), count = net.edges.length;
  const cells = dimensions.reduce((product, {size}) => product * size, 1);
  const placed = upTo(count).filter((at) => dimensions.every(({places}) => places[at] >= 0));
  const distinct = new Set(placed.map((at) => dimensions.map(({places}) => places[at]).join()));
  if (dimensions.length < 2 || cells > 1.5 * count || distinct.size < placed.length || placed.length < 0.75 * count) {
    return null;
  }
  const depth = dimensions[2]?.size ?? 1, cell = depth > 1 ? depth + 1 : 1;
  const extent = [cell * dimensions[0].size, cell * dimensions[1].size];
  const steps = dimensions.map(({size}, axis) => {
    if (axis < 3) return [[cell, 0], [0, cell], [1, -1]][axis];
    const side = extent[0] <= extent[1] ? 0 : 1, step = extent[side] + cell;
    extent[side] = step * size;
    return side ? [0, step] : [step, 0];
  });
  /**
   * Between cells if it is not known.
   * @param {number[]} places @param {number} at @returns {number}
   */
  const placeOf = (places, at) => {
    const around = [...net.edges[at].keys()].map((other) => places[other]).filter((place) => place >= 0);
    return places[at] >= 0 ? places[at] : (around.sort((a, b) => a - b)[around.length >> 1] ?? 0) + 0.4;
  };
  const isHyperX = dimensions.some(({isFull}) => isFull), arc = isHyperX ? 0.22 : 0.09;
  return {
    title: `${dimensions.map(({size}) => size).join(" × ")} ${isHyperX ? "HyperX" : "torus or mesh"}`,
    points: upTo(count).map((at) => /** @type {[number, number]} */ ([0, 1].map((side) =>
      dimensions.reduce((sum, {places}, axis) => sum + placeOf(places, at) * steps[axis][side], 0)))),
    bend: (a, b) => (dimensions.some(({places}) => Math.abs(places[a] - places[b]) > 1) ? arc : 0),
  };
}

/** @param {number} index @param {number} count @param {number} radius @returns {[number, number]} */
function onCircle(index, count, radius) {
  const angle = (2 * Math.PI * index) / count;
  return [radius * Math.sin(angle), -radius * Math.cos(angle)];
}

/**
 * The radius at which neighbours are 1 apart.
 * @param {number} count @returns {number}
 */
const radiusFor = (count) => (count < 2 ? 0 : 0.5 / Math.sin(Math.PI / count));

/**
 * The two ends of a cable within a group have the rest of it as neighbours.
 * @param {Net} net @returns {?Shape}
 */
function asGroups(net) {
  const count = net.edges.length, sets = new Sets(count), most = net.edges.map(() => 0);
  const shared = net.ports.map(() => 0);
  forEachEdge(net, (a, b, edge) => {
    for (const other of net.edges[a].keys()) shared[edge] += Number(net.edges[b].has(other));
    for (const end of [a, b]) most[end] = Math.max(most[end], shared[edge]);
  });
  const usual = most.sort((a, b) => a - b)[count >> 1];
  forEachEdge(net, (a, b, edge) => shared[edge] * 2 > usual && sets.unite(a, b));
  const groups = sets.list(), largest = Math.max(...groups.map((group) => group.length));
  if (groups.length < 2 || largest < 3 || groups.length * largest > 2 * count) return null;
  const inner = radiusFor(largest), outer = radiusFor(groups.length) * (2 * inner + 1.5);
  /** @type {[number, number][]} */
  const points = [];
  groups.forEach((group, number) => group.forEach((member, index) => {
    const [x, y] = onCircle(number, groups.length, outer), [right, down] = onCircle(index, group.length, inner);
    points[member] = [x + right, y + down];
  }));
  return {title: `${groups.length} groups of up to ${largest} switches`, points, bend: () => 0};
}

/** @param {Net} net @returns {Shape} */
function asRing(net) {
  const count = net.edges.length;
  /** @type {[number, number][]} */
  const points = [];
  walkOrder(net.edges.map((near) => [...near.keys()]), 0)
    .forEach((member, index) => (points[member] = onCircle(index, count, radiusFor(count))));
  return {title: "", points, bend: () => 0};
}

/** @param {Device[]} members @returns {Shape} */
function findShape(members) {
  const net = makeNet(members);
  return asLattice(net) ?? asGroups(net) ?? asRing(net);
}
