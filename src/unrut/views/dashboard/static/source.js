// Where answers come from: the server, or in a report the file itself.

import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

const POLL_MILLISECONDS = 700;
const packed = JSON.parse(document.getElementById("packed")?.textContent ?? "null");

export const isReport = packed !== null;
export const written = packed && new Date(1000 * packed.written);

export class Disconnected extends Error {}

export async function ask(what, query = {}, method = "GET") {
  if (isReport) return unpack(what, query);
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null);
  let answer;
  try {
    answer = await (await fetch(`api/${what}?${new URLSearchParams(given)}`, { method })).json();
  } catch {
    throw new Disconnected("The dashboard's server does not answer. Start it again with `unrut watch`, and this page goes on.");
  }
  if (answer.error) throw new Error(answer.error);
  return answer;
}

function unpack(what, { problem = "", at, id }) {
  if (what === "names") return { names: [packed.name] };
  const [run, own] = [packed.problems[0], packed.problems.find((it) => it.problem === problem)];
  if (what === "view" && own) {
    const moment = own.moments.findLast((it) => !(it.header.at > (at ?? Infinity)));
    return { ...run.present, ...own.present, ...moment, about: { ...own.present.about, problems: run.present.about.problems } };
  }
  const attempt = what === "attempt" && own?.attempts.find((it) => it.id === id);
  if (attempt) return attempt;
  throw new Error("That is not in this report. Open the run with `unrut watch` to see it.");
}

// Whatever is under a pressed button must stay there until the click is complete.
let released = Promise.resolve();
addEventListener("pointerdown", () => {
  released = new Promise((resolve) => {
    for (const end of ["pointerup", "pointercancel", "contextmenu", "blur"]) addEventListener(end, () => setTimeout(resolve), { once: true });
  });
}, { capture: true });

// The latest `answer`, the `query` that it is to, and when it was last `seen` to hold. A slow server is asked less often.
export function useFollowed(what, query) {
  const [latest, setLatest] = useState({});
  const queue = useRef(Promise.resolve());
  useLayoutEffect(() => {
    let [isCurrent, known, seen] = [true, undefined, undefined];
    async function look(isRepeat) {
      const began = performance.now();
      try {
        const answer = await ask(what, { ...query, known });
        if (isRepeat) await released;
        seen = new Date();
        if (!known || known !== answer.version) setLatest({ answer, query, seen });
        known = answer.version;
      } catch (error) {
        setLatest((before) => ({ ...before, seen: seen ?? before.seen, error }));
        known = undefined;
      }
      if (!isReport) setTimeout(enqueue, Math.min(5000, Math.max(POLL_MILLISECONDS, 3 * (performance.now() - began))), true);
    }
    // One at a time, so that a slider which is dragged skips what it has already passed.
    const enqueue = (isRepeat) => (queue.current = queue.current.then(() => isCurrent && look(isRepeat)));
    enqueue(false);
    return () => (isCurrent = false);
  }, [what, JSON.stringify(query)]);
  return latest;
}

// One answer, which is asked for again when `version` changes. The last one stands until then. No query asks nothing.
export function useAnswer(what, query, version) {
  const [latest, setLatest] = useState({});
  const key = JSON.stringify(query);
  useEffect(() => {
    let isCurrent = true;
    const take = (outcome) => isCurrent && setLatest({ ...outcome, key });
    const fail = (error) => (error instanceof Disconnected && latest.key === key) || take({ error });
    if (query) ask(what, query).then((answer) => released.then(() => take({ answer })), fail);
    return () => (isCurrent = false);
  }, [what, key, version]);
  return query ? { ...latest, isStale: latest.key !== key } : {};
}
