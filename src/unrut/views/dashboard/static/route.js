// All that is being looked at stands in the address, so a link keeps the view.

import { useLayoutEffect, useState } from "preact/hooks";

export const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function link(changes) {
  const kept = Object.entries({ ...route(), ...changes }).filter(([, value]) => value !== null && value !== "");
  return `#${new URLSearchParams(kept)}`;
}

export function go(changes, { replace = false } = {}) {
  if (!replace) return location.assign(link(changes));
  history.replaceState(null, "", link(changes));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

// For the root of the page, which it renders again on each move.
export function useRoute() {
  const [, setHash] = useState(location.hash);
  useLayoutEffect(() => addEventListener("hashchange", () => setHash(location.hash)), []);
  return route();
}
