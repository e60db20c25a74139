// @ts-check
// The fabric and its problems, as objects. The scripts of this folder are joined into one, in the
// order of report.c. Text from the fabric reaches the page only as text nodes and as fillText.
"use strict";

/**
 * What report.c writes. The status is the answer of `weftctl status --json`, which offline has only
 * routing, counts and attention. The tier is 1 for a leaf, and 0 outside a tree.
 * @typedef {{node: string, guid: string, port: number}} Place
 * @typedef {{kind: string, port: ?Place, peer?: ?Place, text: string}} Attention
 * @typedef {{attention: Attention[], [member: string]: any}} Status
 * @typedef {[port: number, guid: string, lid: number, lmc: number, vport?: number]} Endpoint
 * @typedef {object} Data
 * @property {string} time
 * @property {boolean} counted Whether error counters have been read.
 * @property {Status} status
 * @property {[id: number, name: string, guid: string, type: string, tier: number, portCount: number,
 *     ...endpoints: Endpoint[]][]} nodes
 * @property {[a: number, aPort: number, b: number, bPort: number, rate: string, load: number,
 *     errors: number][]} links A switch is always end a.
 */
/**
 * @typedef {object} Device
 * @property {string} name Its description.
 * @property {string} label What the page calls it; no two are the same.
 * @property {string} guid
 * @property {string} type
 * @property {number} tier
 * @property {number} portCount
 * @property {Endpoint[]} endpoints
 * @property {boolean} gone It has left the subnet, and is known only from its lost cables.
 * @property {Link[]} links
 * @property {Problem[]} problems
 * @property {?Device} home The switch that it is drawn below, unless it has a place of its own.
 * @property {Device[]} hosts Those drawn below it.
 * @property {number} u Its place in the whole drawing, from 0 to 1.
 * @property {number} v
 * @property {number} x Its place on the canvas.
 * @property {number} y
 */
/**
 * @typedef {object} Link
 * @property {Device} a
 * @property {number} aPort
 * @property {Device} b
 * @property {number} bPort
 * @property {string} rate
 * @property {number} load
 * @property {number} errors
 * @property {boolean} lost
 * @property {number} bend How far it is drawn from the straight line, as a share of its length.
 * @property {?Problem} problem
 */
/**
 * A port, or with port 0 a whole node.
 * @typedef {{device: Device, port: number}} Spot
 */
/**
 * All that status says of one cable, of one other spot, or of the SM.
 * @typedef {{spot: ?Spot, link: ?Link, findings: {kind: string, text: string}[]}} Problem
 */

/** @param {string} id @returns {HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {Link} link @param {Device} device @returns {Device} */
const farEnd = (link, device) => (link.a === device ? link.b : link.a);
/** @param {Link} link @param {Device} device @returns {number} */
const portOn = (link, device) => (link.a === device ? link.aPort : link.bPort);
/** @param {Device} device @returns {boolean} */
const isSwitch = (device) => device.type === "switch";
/** @param {Spot} spot @returns {?Link} */
const linkAt = ({device, port}) => device.links.find((link) =>
  (link.a === device && link.aPort === port) || (link.b === device && link.bPort === port)) ?? null;

/** @type {Data} */
const data = JSON.parse(byId("data").textContent || "");
/** @type {Device[]} */
const devices = [];
/** @type {Map<string, Device>} */
const byGuid = new Map();
/** @type {Link[]} */
const links = [];
/** @type {Problem[]} */
const problems = [];

/**
 * @param {string} name @param {string} guid @param {string} type @param {number} tier
 * @param {number} portCount @param {Endpoint[]} endpoints @returns {Device}
 */
function addDevice(name, guid, type, tier, portCount, endpoints) {
  /** @type {Device} */
  const device = {
    name, label: "", guid, type, tier, portCount, endpoints, gone: false,
    links: [], problems: [], home: null, hosts: [], u: 0, v: 0, x: 0, y: 0,
  };
  devices.push(device);
  byGuid.set(guid, device);
  return device;
}

/**
 * @param {Device} a @param {number} aPort @param {Device} b @param {number} bPort
 * @param {string} rate @param {number} load @param {number} errors @returns {Link}
 */
function addLink(a, aPort, b, bPort, rate, load, errors) {
  const link = {a, aPort, b, bPort, rate, load, errors, lost: false, bend: 0, problem: null};
  links.push(link);
  a.links.push(link);
  if (b !== a) b.links.push(link);
  return link;
}

function readFabric() {
  /** @type {Device[]} */
  const byNumber = [];
  for (const [id, name, guid, type, tier, portCount, ...endpoints] of data.nodes) {
    byNumber[id] = addDevice(name, guid, type, tier, portCount, endpoints);
  }
  for (const [a, aPort, b, bPort, rate, load, errors] of data.links) {
    addLink(byNumber[a], aPort, byNumber[b], bPort, rate, load, errors);
  }
}

/** @param {Place} place @returns {Spot} */
function spotOf({node, guid, port}) {
  const device = byGuid.get(guid) ?? Object.assign(addDevice(node, guid, "ca", 0, 254, []), {gone: true});
  return {device, port};
}

/**
 * Nothing says what a node that has left was. It is taken to have been like the node on the nearest
 * port of its neighbour, or a switch if it had more cables than an adapter has.
 * @param {Device} device
 */
function guessKind(device) {
  const [link] = device.links, neighbour = link && farEnd(link, device);
  if (!neighbour) return;
  /** @param {Link} other @returns {number} */
  const distance = (other) => Math.abs(portOn(other, neighbour) - portOn(link, neighbour));
  const beside = neighbour.links.filter((other) => !farEnd(other, neighbour).gone)
    .sort((a, b) => distance(a) - distance(b)).map((other) => farEnd(other, neighbour));
  const mustBeSwitch = !isSwitch(neighbour) || device.links.some((other) => portOn(other, device) > 2) ||
    device.links.length > 2;
  const like = mustBeSwitch ? beside.find(isSwitch) : beside[0];
  if (mustBeSwitch || (like && isSwitch(like))) Object.assign(device, {type: "switch", tier: like?.tier ?? 0});
}

/**
 * Status prints these above its list, and not in it.
 * @returns {Attention[]}
 */
function headlines() {
  const {state, subnet_up: isUp, standby_view: masterView, routing, attention} = data.status;
  /** @type {Attention[]} */
  const found = [];
  if ((state === "master" && !isUp) || masterView?.subnet_up === false) {
    found.push({kind: "sm", port: null, text: "the subnet is not up"});
  }
  if (routing?.credit_loop && !attention.some(({text}) => text.includes(routing.credit_loop))) {
    found.push({kind: "credit-loop", port: null, text: routing.credit_loop});
  }
  return found;
}

/** @param {Attention} entry */
function addFinding({kind, port, peer, text}) {
  const spot = port && spotOf(port);
  let link = spot && linkAt(spot);
  if (spot && peer && !link) {
    const far = spotOf(peer);
    link = Object.assign(addLink(spot.device, spot.port, far.device, far.port, "", 0, 0), {lost: true});
  }
  let problem = link ? link.problem
    : spot?.device.problems.find((known) => !known.link && known.spot?.port === spot.port);
  if (!problem) {
    problems.push(problem = {spot, link, findings: []});
    for (const device of new Set(link ? [link.a, link.b] : spot ? [spot.device] : [])) {
      device.problems.push(problem);
    }
    if (link) link.problem = problem;
  }
  problem.findings.push({kind, text});
}

readFabric();
[...headlines(), ...data.status.attention].forEach(addFinding);
devices.filter((device) => device.gone).forEach(guessKind);
const switches = devices.filter(isSwitch);
const trunks = links.filter((link) => isSwitch(link.a) && isSwitch(link.b));
