// @ts-check
// What the page calls each node, in full and where there is little room.
"use strict";

const collator = new Intl.Collator("en", {numeric: true});
/** @param {Device} a @param {Device} b @returns {number} */
const byLabel = (a, b) => collator.compare(a.label, b.label);
/** @param {Spot} spot @returns {string} */
const spotLabel = ({device, port}) => device.label + (port ? `:${port}` : "");

/** A managed switch wraps its name, as in MF0;leaf01:MQM8700/U1. Shared names get their GUIDs. */
function giveLabels() {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const device of devices) {
    device.label = device.name.replace(/^MF0;(.+):[\w-]+\/U1$/, "$1").trim();
    counts.set(device.label, (counts.get(device.label) ?? 0) + 1);
  }
  for (const device of devices) {
    if (!device.label || counts.get(device.label) !== 1) device.label = `${device.label} ${device.guid}`.trim();
  }
}

/**
 * The ways to cut a text to a length: without its middle, and then without both its ends.
 * @param {number} length @returns {((letters: string[]) => string[])[]}
 */
function cuts(length) {
  const middle = (length - 1) / 2;
  const heads = Array.from({length}, (_, head) => head).sort((a, b) => Math.abs(a - middle) - Math.abs(b - middle));
  const starts = Array.from({length: 64}, (_, start) => start + 1);
  return [
    ...heads.map((head) => (/** @type {string[]} */ letters) =>
      [...letters.slice(0, head), "…", ...letters.slice(letters.length - (length - 1 - head))]),
    ...starts.map((start) => (/** @type {string[]} */ letters) =>
      ["…", ...letters.slice(Math.min(start, letters.length - length + 2)).slice(0, length - 2), "…"]),
  ];
}

/**
 * Names that differ only in their digits are cut alike, at the first place that keeps them apart
 * from each other and from the rest. Where there is no such place, they are left out.
 * @param {Device[]} group @param {number} length @returns {Map<Device, string>}
 */
function shortenAll(group, length) {
  /** @type {Map<Device, string>} */
  const names = new Map(group.filter(({label}) => label.length <= length).map((one) => [one, one.label]));
  /** @type {Map<string, Device[]>} */
  const families = new Map();
  for (const device of group.filter((one) => !names.has(one))) {
    const pattern = device.label.replace(/0x[0-9a-f]+|\d+/g, "0");
    if (!families.get(pattern)?.push(device)) families.set(pattern, [device]);
  }
  const taken = new Set(names.values()), ways = cuts(length);
  for (const family of families.values()) {
    for (const cut of ways) {
      /** @type {Set<string>} */
      const short = new Set();
      const isDistinct = family.every(({label}, at) => {
        const name = cut([...label]).join("");
        return !taken.has(name) && short.add(name).size > at;
      });
      if (!isDistinct) continue;
      [...short].forEach((name, at) => names.set(family[at], name) && taken.add(name));
      break;
    }
  }
  return names;
}

/** @type {Map<string, Map<Device, string>>} */
const shortNames = new Map();

/**
 * A name of at most that length that no other switch has, or for a host no other host; else "".
 * @param {Device} device @param {number} length @returns {string}
 */
function shortName(device, length) {
  if (device.label.length <= length) return device.label;
  if (length < 5) return "";
  const key = `${isSwitch(device)} ${length}`;
  const names = shortNames.get(key) ??
    shortenAll(devices.filter((other) => isSwitch(other) === isSwitch(device)), length);
  shortNames.set(key, names);
  return names.get(device) ?? "";
}

giveLabels();
