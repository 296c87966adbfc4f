// Keeping names apart: in an address, in a file, and where there is no room for all of one.

import { el } from "./dom.js";

const SHORTEST_SHARED = 8;

/** The names, with a number after any that repeats an earlier one. */
export function distinctNames(names) {
  if (new Set(names).size === names.length) return names;
  const [taken, uses] = [new Set(names), new Map()];
  return names.map((name) => {
    let use = (uses.get(name) ?? 0) + 1;
    while (use > 1 && taken.has(`${name} (${use})`)) use++;
    uses.set(name, use);
    return use === 1 ? name : `${name} (${use})`;
  });
}

function sharedStart(name, other = "") {
  let length = 0;
  while (length < name.length && name[length] === other[length]) length++;
  return name.slice(0, length).replace(/[\p{L}\p{N}\p{Cs}]{0,8}$/u, "").length;
}

/**
 * A function from one of the names to its element. If that is too narrow, the start that the name
 * shares with another is cut first, so that what tells them apart stays in view.
 */
export function nameShortener(names) {
  const sorted = [...new Set(names)].sort();
  const cuts = new Map(
    sorted.map((name, at) => [
      name,
      Math.max(sharedStart(name, sorted[at - 1]), sharedStart(name, sorted[at + 1])),
    ]),
  );
  return (name) => {
    const cut = cuts.get(name);
    if (!(cut >= SHORTEST_SHARED)) return [el("bdi", {}, name)];
    return [el("bdi.shared", {}, name.slice(0, cut)), el("bdi.own", {}, name.slice(cut))];
  };
}
