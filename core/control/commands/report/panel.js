// @ts-check
// The text around the drawing: the header, the problems, the chosen node and the SM.
"use strict";

/** @typedef {(string | Node)[]} Parts */

/** @param {number} value @returns {string} */
const figure = (value) => value.toLocaleString("en-US");
/** @param {number} count @param {string} one @param {string} [many] @returns {string} */
const counted = (count, one, many = `${one}s`) => `${figure(count)} ${count === 1 ? one : many}`;
const linksWithErrors = links.filter((link) => link.errors).sort((a, b) => b.errors - a.errors);

/** @param {string} tag @param {string} style @param {Parts} parts @returns {HTMLElement} */
function element(tag, style, ...parts) {
  const made = document.createElement(tag);
  made.className = style;
  made.append(...parts);
  return made;
}

/**
 * Makes a click on an element lead to a spot.
 * @param {HTMLElement} made @param {Spot} spot @returns {HTMLElement}
 */
function leadTo(made, spot) {
  made.onclick = (event) => {
    event.stopPropagation();
    visit(spot);
  };
  return made;
}

/** @param {Device} device @param {number} port @returns {HTMLElement} */
function button(device, port) {
  return Object.assign(leadTo(element("button", "", spotLabel({device, port})), {device, port}), {title: device.guid});
}

/**
 * @template T
 * @param {string} id @param {string} title @param {T[]} items
 * @param {(item: T) => HTMLElement} describe @param {number} limit
 */
function showList(id, title, items, describe, limit) {
  const shown = items.slice(0, limit).map(describe);
  if (items.length > limit) {
    const more = element("button", "", `Show more of the ${figure(items.length)}`);
    more.onclick = () => showList(id, title, items, describe, limit * 10);
    shown.push(more);
  }
  byId(id).replaceChildren(...(title ? [element("h2", "", title)] : []), ...shown);
}

/** @param {Link} link @returns {Parts} */
const bothEnds = (link) => [button(link.a, link.aPort), " – ", button(link.b, link.bPort)];

/** @param {?Problem} problem @returns {Parts} */
const kindsOf = (problem) =>
  [...new Set(problem?.findings.map(({kind}) => kind))].map((kind) => element("span", "kind", kind));

/** @param {Link} link @returns {HTMLElement} */
function linkFacts(link) {
  const facts = [link.rate, link.load && counted(link.load, "route"), link.errors && counted(link.errors, "error")];
  return element("span", "note", ` ${facts.filter(Boolean).join(", ")}`);
}

/** @param {Link} link @returns {HTMLElement} */
const describeLink = (link) => element("div", "row", ...bothEnds(link), linkFacts(link));

/** @param {Problem} problem @returns {HTMLElement} */
function describeProblem(problem) {
  const {spot, link, findings} = problem;
  const row = element("div", spot ? "row leads" : "row", ...kindsOf(problem),
    ...(link ? bothEnds(link) : spot ? [button(spot.device, spot.port)] : []),
    ...[...new Set(findings.map(({text}) => text))].map((text) => element("div", "", text)));
  return spot ? leadTo(row, link ? {device: link.a, port: link.aPort} : spot) : row;
}

/** @param {Device} device @returns {string} */
function describeDevice(device) {
  if (device.gone) return `${device.guid}, not in the subnet`;
  const lids = device.endpoints.filter(([, , lid, , vport]) => lid && !vport)
    .map(([, , lid, lmc]) => (lmc ? `${lid}–${lid + 2 ** lmc - 1}` : lid));
  const type = device.type === "ca" ? "adapter" : device.type;
  return `${type}, ${device.guid}, LID ${[...new Set(lids)].join(", ") || "none"}`;
}

/** @param {Endpoint} endpoint @returns {HTMLElement} */
const describeVport = ([port, guid, lid, , vport]) =>
  element("p", "note", `Port ${port}, virtual port ${vport}: ${guid}, LID ${lid || "none"}`);

/** @param {?Spot} spot */
function showDetails(spot) {
  if (!spot) return byId("details").replaceChildren();
  const {device} = spot;
  const cables = device.links.flatMap((link) => [
    ...(link.a === device ? [{port: link.aPort, far: button(link.b, link.bPort), link}] : []),
    ...(link.b === device ? [{port: link.bPort, far: button(link.a, link.aPort), link}] : []),
  ]).sort((a, b) => a.port - b.port);
  showList("details", device.label, cables, ({port, far, link}) => element("div",
    port === spot.port ? "row chosen" : "row", ...kindsOf(link.problem), `${port} → `, far, linkFacts(link)),
  Infinity);
  byId("details").children[0].after(element("p", "note", describeDevice(device)),
    ...(spot.port && !linkAt(spot) ? [element("div", "row chosen", `Port ${spot.port} has no link.`)] : []),
    ...device.problems.filter(({link}) => !link).map(describeProblem));
  byId("details").append(...device.endpoints.filter(([, , , , vport]) => vport).map(describeVport));
  byId("more").scrollTop = 0;
  byId("details").querySelector(".chosen")?.scrollIntoView({block: "nearest"});
}

/** @param {Spot[]} found @param {boolean} wasAsked */
function showMatches(found, wasAsked) {
  const title = !wasAsked || found.length === 1 ? ""
    : found.length ? `${figure(found.length)} nodes fit` : "No node fits";
  showList("matches", title, found.length === 1 ? [] : found,
    ({device, port}) => element("div", "row", button(device, port)), 12);
}

/** @param {Measure} measure */
function showLegend(measure) {
  const limits = LIMITS[measure];
  const measured = (measure === "load" ? trunks : links).filter(({lost}) => !lost);
  const used = new Set(measured.map((link) => grade(link, measure)));
  /** @param {string} line @param {string} text @returns {HTMLElement} */
  const key = (line, text) => {
    const swatch = element("i", "");
    swatch.style.borderTop = `4px ${line}`;
    return element("span", "", swatch, text);
  };
  /** @param {number} step @returns {string} */
  const range = (step) => !step ? "none" : step === limits.length ? `over ${figure(limits[step - 1])}`
    : `up to ${figure(limits[step])}`;
  byId("legend").replaceChildren(
    ...COLOURS[measure].flatMap((colour, step) => (used.has(step) ? [key(`solid ${colour}`, range(step))] : [])),
    ...(problems.some(({spot, link}) => spot && !link?.lost) ? [key(`solid ${PROBLEM}`, "problem")] : []),
    ...(links.some(({lost}) => lost) ? [key(`dotted ${PROBLEM}`, "lost")] : []));
}

/** @param {?Place} place @returns {string | Node} */
function describePlace(place) {
  const device = place && byGuid.get(place.guid);
  return place && device ? button(device, place.port) : place?.node || place?.guid || "unknown";
}

/** @param {number} seconds @returns {string} */
function duration(seconds) {
  /** @type {[number, string][]} */
  const units = [[86400, "days"], [3600, "h"], [60, "min"]];
  const [length, unit] = units.find(([size]) => seconds >= size) ?? [1, "s"];
  return `${(seconds / length).toFixed(seconds < 10 * length ? 1 : 0)} ${unit}`;
}

/** The lines that status prints above its problems. */
function showStatus() {
  const {state, master, routing, counts, standby_view: masterView, last_sweep: sweep, ...sm} = data.status;
  /** @type {Place[]} */
  const roots = routing?.roots ?? [];
  /** @type {[string, ?Parts][]} */
  const facts = [
    ["State", state && [`${state}, priority ${sm.priority}, version ${sm.version}, `,
      `running for ${duration(sm.uptime_s)}`]],
    ["Port", state && [`${sm.device}, ${sm.port_guid}`]],
    ["Master", state && (master ? [describePlace(master.port), `, ${master.port_guid}: ${master.reason}`]
      : ["none yet"])],
    ["View", masterView && [masterView.text]],
    ["Routing", routing && [`${routing.engine}, because ${routing.reason}`,
      ["", ...routing.passed_over].join("; passed over ")]],
    ["Roots", !roots.length ? null : [...roots.slice(0, 4).flatMap((root, at) => [at ? ", " : "", describePlace(root)]),
      roots.length > 4 ? ` and ${roots.length - 4} more` : ""]],
    ["Fabric", [`${figure(counts.active_links)} of ${counted(counts.links, "link")} Active; `,
      counted(counts.lids, "LID")]],
    ["Last sweep", sweep && [`ended ${sweep.ended} after ${sweep.duration_ms.toFixed(1)} ms, ` +
      `with ${sweep.gets} Gets and ${sweep.sets} Sets; cause: ${sweep.cause}; ` +
      `${Object.entries(sweep.phases_ms).map(([phase, time]) => `${phase} ${time.toFixed(1)}`).join(", ")} ms`]],
  ];
  showList("status", state ? "Subnet manager" : "Routed offline", facts.filter(([, parts]) => parts),
    ([name, parts]) => element("div", "row", element("span", "note", `${name}: `), ...(parts ?? [])), Infinity);
}

function showHeader() {
  const {state, subnet_up: isUp, routing} = data.status;
  /** @param {string} type @returns {number} */
  const count = (type) => devices.filter((device) => device.type === type && !device.gone).length;
  const verdict = problems.length ? counted(problems.length, "problem")
    : linksWithErrors.length ? `${counted(linksWithErrors.length, "link")} with errors` : "No problems";
  byId("verdict").textContent = verdict;
  byId("verdict").className = problems.length ? "bad" : linksWithErrors.length ? "unsure" : "good";
  document.title = `${verdict} · ${document.title}`;
  byId("summary").textContent = [
    counted(count("switch"), "switch", "switches"),
    counted(count("ca"), "host adapter"),
    count("aggregation node") && counted(count("aggregation node"), "aggregation node"),
    count("router") && counted(count("router"), "router"),
    counted(data.links.length, "link"),
    routing ? `routed by ${routing.engine}` : "not routed",
    !state ? "offline" : state === "master" ? `master, subnet ${isUp ? "up" : "NOT up"}`
      : `${state}, so the fabric is shown as last seen`,
    `${data.time.slice(0, 16).replace("T", " ")} UTC`,
  ].filter(Boolean).join(" · ");
}

function showPanel() {
  showHeader();
  showList("problems", problems.length ? `Problems (${figure(problems.length)})` : "", problems, describeProblem, 100);
  showList("errors", linksWithErrors.length ? `Links with errors (${figure(linksWithErrors.length)})`
    : data.counted ? "No link has counted an error" : "Error counters have not been read",
  linksWithErrors, describeLink, 5);
  showStatus();
  const busiest = trunks.filter((link) => link.load).sort((a, b) => b.load - a.load);
  showList("busiest", busiest.length ? "Links with the most routes" : "", busiest, describeLink, 5);
}
