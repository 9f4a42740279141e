// The family tree: each attempt hangs from the one that it built on.

import { useLayoutEffect, useRef } from "preact/hooks";

import { spaced, whole } from "../figures.js";
import { link } from "../route.js";
import { Card, html, usePage } from "../ui.js";

const MOST_LATEST = 400;
const MOST_ANCESTORS = 100;
const LEAF_WIDTH = 13;

export function Tree({ attempts }) {
  const { header, category, approach, score } = usePage();
  const byId = new Map(attempts.map((it) => [it.id, it]));
  const winning = new Set();
  for (let id = header.best?.id; id && winning.size < MOST_ANCESTORS; id = byId.get(id)?.parent) winning.add(id);
  const drawn = attempts.filter((it, index) => index >= attempts.length - MOST_LATEST || winning.has(it.id));
  const starts = [...new Set(drawn.map((it) => it.parent))].filter((id) => id && !byId.has(id)).map((id) => ({ id, isStart: true }));
  const { nodes, leaves, depth } = laidOut([...starts, ...drawn]);
  const step = Math.max(16, Math.min(44, 400 / Math.max(1, depth)));
  const [x, y] = [(node) => `${(100 * (node.x + 0.5)) / leaves}%`, (node) => 14 + step * node.depth];

  const edge = (node) => node.above && html`
    <line key=${node.id} class=${winning.has(node.id) ? "winning" : null} x1=${x(node.above)} y1=${y(node.above)} x2=${x(node)} y2=${y(node)} />`;
  function dot(node) {
    const color = category(node.category)?.color ?? "var(--faint)";
    const outcome = node.isStart ? "a start" : node.score === null ? spaced(node.status) : score(node.score);
    const style = { fill: node.score === null ? "var(--card)" : color, stroke: node.id === header.best?.id ? "var(--text)" : color };
    return html`
      <a key=${node.id} href=${link({ view: "attempt", attempt: node.id })} tabindex=${winning.has(node.id) ? 0 : -1} class=${approach && node.category !== approach ? "dim" : null}>
        <title>${[node.id, outcome, node.category].filter(Boolean).join(", ")}</title>
        <circle cx=${x(node)} cy=${y(node)} r=${node.id === header.best?.id ? 8 : 5} style=${style} />
      </a>`;
  }
  const frame = useRef();
  useLayoutEffect(() => {
    const best = nodes.find((it) => it.id === header.best?.id);
    if (best) frame.current.scrollLeft = (frame.current.scrollWidth * (best.x + 0.5)) / leaves - frame.current.clientWidth / 2;
  }, []);
  const cut = drawn.length < attempts.length ? ` It has the latest ${whole(MOST_LATEST)} attempts, and the winner's line.` : "";
  return html`
    <${Card} title="Family tree" hint="Each attempt hangs from the one that it built on, in its approach's colour. A ring has no score, and the bold line leads to the best.${cut}">
      <div class="scroll tall" ref=${frame}>
        <svg class="tree" role="group" aria-label="Family tree" height=${28 + step * depth} style=${{ minWidth: `${LEAF_WIDTH * leaves}px` }}>
          <g>${nodes.map(edge)}</g><g>${nodes.map(dot)}</g>
        </svg>
      </div>
    <//>`;
}

// A leaf takes the next column, and a parent stands above the middle of its children.
function laidOut(attempts) {
  const byId = new Map(attempts.map((it) => [it.id, { ...it }]));
  const children = Map.groupBy(byId.values(), (it) => byId.get(it.parent));
  let [leaves, deepest] = [0, 0];
  function place(node, above, depth) {
    const own = children.get(node) ?? [];
    for (const child of own) place(child, node, depth + 1);
    Object.assign(node, { above, depth, x: own.length ? (own[0].x + own.at(-1).x) / 2 : leaves++ });
    deepest = Math.max(deepest, depth);
  }
  for (const root of children.get(undefined) ?? []) place(root, null, 0);
  return { nodes: [...byId.values()], leaves, depth: deepest };
}
