// @ts-check
// Finds what weftctl finds (see lookup.c and host_list.c), and failing that parts of names and GUIDs.
"use strict";

/** @param {Device} device @returns {Spot} */
const whole = (device) => ({device, port: 0});
/** @param {string} text @returns {string} */
const fold = (text) => text.toLowerCase().replace(/\s+/g, " ").trim();

/** @param {string} text @returns {?bigint} */
function readNumber(text) {
  if (/^([0-9a-f]{16}|[0-9a-f]{4}(:[0-9a-f]{4}){3}|[0-9a-f]{2}(:[0-9a-f]{2}){7})$/i.test(text)) {
    return BigInt(`0x${text.replace(/:/g, "")}`);
  }
  return /^(0x[0-9a-f]{1,20}|\d{1,20})$/i.test(text) ? BigInt(text) : null;
}

/** @param {(endpoint: Endpoint) => boolean} fits @returns {Spot[]} */
function findEndpoint(fits) {
  for (const device of devices) {
    const endpoint = device.endpoints.find(fits);
    if (endpoint) return [{device, port: endpoint[0]}];
  }
  return [];
}

/** @param {number} number @returns {Spot[]} */
const findLid = (number) => findEndpoint(([, , lid, lmc]) => lid > 0 && number >= lid && number < lid + 2 ** lmc);

/** @param {bigint} number @returns {Spot[]} */
function findAddress(number) {
  const guid = `0x${number.toString(16).padStart(16, "0")}`, node = byGuid.get(guid);
  const ports = findEndpoint((endpoint) => endpoint[1] === guid);
  return ports.length ? ports : node ? [whole(node)] : findLid(Number(number));
}

/** @param {(() => Spot[])[]} attempts @returns {Spot[]} The first result that is not empty. */
function firstFound(...attempts) {
  for (const attempt of attempts) {
    const found = attempt();
    if (found.length) return found;
  }
  return [];
}

/** @param {(device: Device) => boolean} fits @returns {() => Spot[]} */
const where = (fits) => () => devices.filter(fits).sort(byLabel).map(whole);
const foldedNames = new Map(devices.map((device) => [device, fold(device.name)]));
/** @param {Device} device @returns {string} */
const foldedName = (device) => foldedNames.get(device) ?? "";
/** @param {string} name @returns {string} Its first word, without a domain. */
const hostOf = (name) => name.split(/[ .]/, 1)[0];

/**
 * Numbers go first, so that no host can take another's GUID as its name.
 * @param {string} text @returns {Spot[]}
 */
function findNode(text) {
  const folded = fold(text), number = readNumber(folded.replace(/^lid:? ?/, ""));
  const asWords = new RegExp(`(^|[^a-z0-9])${folded.replace(/[^\w ]/g, (mark) =>
    `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`)}($|[^a-z0-9])`);
  return firstFound(
    () => (number === null ? [] : folded.startsWith("lid") ? findLid(Number(number)) : findAddress(number)),
    where((device) => device.name === text),
    where((device) => device.label === text),
    where((device) => foldedName(device) === folded || device.label.toLowerCase() === folded),
    where((device) => !isSwitch(device) && hostOf(foldedName(device)) === folded),
    where((device) => asWords.test(foldedName(device))),
    where((device) => /^\S+\.\S+$/.test(folded) && foldedName(device).split(" ", 1)[0] === hostOf(folded)),
    () => (/^[0-9a-f]{1,15}$/.test(folded) && folded.length > 4 ? findAddress(BigInt(`0x${folded}`)) : []));
}

/**
 * NODE:PORT or NODE[PORT].
 * @param {string} text @returns {Spot[]}
 */
function findPort(text) {
  const [, name, after, inside] = /^(.+)(?::(\d{1,3})|\[(\d{1,3})\])$/.exec(text) ?? [];
  if (!name || /^lid$/i.test(name) || readNumber(text) !== null) return [];
  const port = Number(after ?? inside);
  return findNode(name).filter(({device}) => port <= device.portCount).map(({device}) => ({device, port}));
}

/**
 * A list as Slurm writes it, such as gpu[01-04,07],login1.
 * @param {string} text @returns {Spot[]}
 */
function findHostList(text) {
  const folded = fold(text), items = folded.match(/(?:[^,[\] ]|\[[\d,-]+\])+/g) ?? [];
  if (!/[,[]/.test(folded)) return [];
  /** @param {string} host @param {string[]} parts Text and lists of ranges, in turn. @returns {boolean} */
  const fits = (host, [start, ranges, ...rest]) => {
    if (!host.startsWith(start) || !ranges) return host === start;
    const digits = /^\d*/.exec(host.slice(start.length))?.[0] ?? "";
    return [...digits].some((_, last) => {
      const part = digits.slice(0, last + 1), number = Number(part);
      return ranges.split(",").map((range) => range.split("-")).some(([low, high = low]) =>
        number >= Number(low) && number <= Number(high) && part === `${number}`.padStart(low.length, "0")) &&
        fits(host.slice(start.length + part.length), rest);
    });
  };
  const patterns = items.map((item) => item.split(/[[\]]/));
  return where((device) => patterns.some((parts) =>
    fits(hostOf(foldedName(device)), parts) || fits(foldedName(device).split(" ", 1)[0], parts)))();
}

/** @param {string} text @returns {Spot[]} */
function lookUp(text) {
  const folded = fold(text);
  return !folded ? [] : firstFound(
    () => findPort(text.trim()),
    () => findNode(text),
    () => findHostList(text),
    where((device) => foldedName(device).includes(folded)),
    where((device) => folded.length > 3 && [device.guid, ...device.endpoints.map(([, guid]) => guid)]
      .some((guid) => guid.includes(folded))));
}

/**
 * The shortest text for which lookUp gives just this spot.
 * @param {Spot} spot @returns {string}
 */
function textFor({device, port}) {
  const suffix = port ? `:${port}` : "", [found, other] = lookUp(device.label + suffix);
  return (found?.device === device && found.port === port && !other ? device.label : device.guid) + suffix;
}
