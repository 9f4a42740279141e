// Files and diffs as a review tool shows them: numbered, folded, counted, and ready to copy or download.

import { useMemo, useState } from "preact/hooks";

import { count, whole } from "./figures.js";
import { useAnswer } from "./source.js";
import { Copy, Empty, html, usePage } from "./ui.js";

const CONTEXT = 3;
const SHORTEST_FOLD = 4;
const MOST_UNFOLDED = 1000;
const SIGNS = { added: "+", removed: "−" };

// A file's content comes as runs: pairs of a style and a text.
const textOf = (runs = []) => runs.map(([, text]) => text).join("");

function linesOf(runs = []) {
  const lines = [[]];
  for (const [style, text] of runs) {
    text.split("\n").forEach((piece, index) => {
      if (index) lines.push([]);
      if (piece) lines.at(-1).push([style, piece]);
    });
  }
  return lines.at(-1).length ? lines : lines.slice(0, -1);
}

// A row has its `runs`, its numbers `before` and `after`, and a `kind` unless it is unchanged.
function rowsBetween(left, right) {
  const [from, to] = [left, right].map(linesOf);
  const everything = [{ removed: true, count: from.length }, { added: true, count: to.length }];
  let [before, after] = [0, 0];
  return (Diff.diffArrays(from.map(textOf), to.map(textOf), { timeout: 2000 }) ?? everything).flatMap(({ added, removed, count: length }) =>
    Array.from({ length }, () => {
      if (removed) return { kind: "removed", runs: from[before], before: ++before };
      return added ? { kind: "added", runs: to[after], after: ++after } : { runs: to[after], before: ++before, after: ++after };
    }),
  );
}

// As `git diff` writes it. Gives each file's path, its part of the patch, and its rows.
function filesOfPatch(patch) {
  return patch.split(/^(?=diff --git )/m).filter(Boolean).map((text) => {
    const [first, ...lines] = text.replace(/\n$/, "").split("\n");
    const names = first.slice("diff --git ".length);
    const [path, body] = [names.slice(0, names.length >> 1).replace(/^"?a\/|"$/g, ""), lines.findIndex((line) => line.startsWith("@@ "))];
    const note = (line) => ({ kind: "note", runs: [["", line]] });
    if (body < 0) return { path, text, rows: [note(text.includes("GIT binary patch") ? "Binary data changed." : lines[0])] };
    let before, after;
    const rows = lines.slice(body).map((line) => {
      const [start, runs] = [line.match(/^@@ -(\d+)\S* \+(\d+)/), [["", line.slice(1)]]];
      if (start) [before, after] = [Number(start[1]), Number(start[2])];
      if (start || line.startsWith("\\")) return note(line);
      if (line.startsWith("-")) return { kind: "removed", runs, before: before++ };
      return line.startsWith("+") ? { kind: "added", runs, after: after++ } : { runs, before: before++, after: after++ };
    });
    return { path, text, rows };
  });
}

// Stretches of rows, each with whether it is folded at first.
function stretches(rows, isDiff) {
  let unfolded = 0;
  const isNear = (index) => !isDiff || rows.slice(Math.max(0, index - CONTEXT), index + CONTEXT + 1).some((row) => row.kind);
  const found = [];
  rows.forEach((row, index) => {
    const isFolded = !isNear(index) || ++unfolded > MOST_UNFOLDED;
    if (found.at(-1)?.isFolded !== isFolded) found.push({ start: index, isFolded, rows: [] });
    found.at(-1).rows.push(row);
  });
  return found;
}

// What was taken out beside what took its place.
function paired(rows) {
  const pairs = [];
  let open = 0;
  for (const row of rows) {
    if (row.kind === "added" && open < pairs.length) pairs[open++][1] = row;
    else if (row.kind === "removed") pairs.push([row, null]);
    else open = pairs.push([row.kind === "added" ? null : row, row]);
  }
  return pairs;
}

// Numbers and signs are drawn by the style sheet, so that a selection holds only the code.
const numberCell = (row, side) => html`<td class="line ${row?.kind ?? ""}" data-line=${row?.[side]} />`;
const codeCell = (row) => html`
  <td class=${row?.kind} data-sign=${SIGNS[row?.kind] ?? ""}>${row?.runs.map(([style, text]) => (style ? html`<span class=${style}>${text}</span>` : text))}</td>`;
const LAYOUTS = {
  whole: { columns: ["line", ""], lines: (rows) => rows.map((row) => [numberCell(row, "after"), codeCell(row)]) },
  unified: { columns: ["line", "line", ""], lines: (rows) => rows.map((row) => [numberCell(row, "before"), numberCell(row, "after"), codeCell(row)]) },
  split: {
    columns: ["line", "", "line", ""],
    lines: (rows) => paired(rows).map(([left, right]) => [numberCell(left, "before"), codeCell(left), numberCell(right, "after"), codeCell(right)]),
  },
};

function File({ path, text, rows, layout, saveAs = path }) {
  const [opened, setOpened] = useState([]);
  const { columns, lines } = LAYOUTS[layout];
  const [added, removed] = ["added", "removed"].map((kind) => rows.filter((row) => row.kind === kind).length);
  const body = useMemo(() => stretches(rows, layout !== "whole").map(({ start, isFolded, rows: own }) => {
    if (!isFolded || own.length < SHORTEST_FOLD) return html`<tbody key=${start}>${lines(own).map((cells) => html`<tr>${cells}</tr>`)}</tbody>`;
    const isOpen = opened.includes(start);
    const toggle = () => setOpened(isOpen ? opened.filter((it) => it !== start) : [...opened, start]);
    return html`
      <tbody key=${start}>
        <tr><td class="fold" colspan=${columns.length}><button aria-expanded=${String(isOpen)} onClick=${toggle}>${isOpen ? "Fold" : "Show"} ${count(own.length, "line")}</button></td></tr>
        ${isOpen && lines(own).map((cells) => html`<tr>${cells}</tr>`)}
      </tbody>`;
  }), [rows, layout, opened]);
  const size = layout === "whole" ? count(rows.length, "line") : html`<span class="plus">+${whole(added)}</span> <span class="minus">−${whole(removed)}</span>`;
  return html`
    <details class="file" open>
      <summary><b>${path}</b> <span class="faint">${size}</span></summary>
      <${Saving} text=${text} name=${saveAs} />
      <table class="code"><colgroup>${columns.map((kind) => html`<col class=${kind} />`)}</colgroup>${body}</table>
    </details>`;
}

function Saving({ text, name }) {
  function download() {
    const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href, download: name.split("/").at(-1) }).click();
    URL.revokeObjectURL(href);
  }
  return html`<div class="row saving"><${Copy} text=${text} /><button onClick=${download}>Download</button></div>`;
}

// With `before`, only what differs from that attempt. A repository's patch is always against the base.
export function Files({ attempt, before, layout = "unified" }) {
  const versions = JSON.stringify([attempt.files, before?.files]);
  const files = useMemo(() => {
    const [left, right] = [before, attempt].map((it) => new Map(it?.files));
    if (attempt.is_patch) {
      const [from, to] = [left, right].map((it) => filesOfPatch(textOf([...it.values()][0])));
      const undone = from.filter(({ path }) => !to.some((it) => it.path === path)).map(({ path }) => ({ path, text: "", rows: [{ kind: "note", runs: [["", "Back as in the base."]] }] }));
      return [...to.filter(({ text }) => !from.some((it) => it.text === text)), ...undone].map((it) => ({ ...it, layout, saveAs: `${it.path}.patch` }));
    }
    if (!before) return [...right].map(([path, runs]) => ({ path, text: textOf(runs), layout: "whole", rows: linesOf(runs).map((line, index) => ({ runs: line, after: index + 1 })) }));
    const paths = [...new Set([...left.keys(), ...right.keys()])].filter((path) => textOf(left.get(path)) !== textOf(right.get(path)));
    return paths.map((path) => ({ path, text: textOf(right.get(path)), layout, rows: rowsBetween(left.get(path), right.get(path)) }));
  }, [versions, layout]);
  if (!files.length) return html`<${Empty}>${!attempt.files.length ? "The reply held no artifact." : before ? "They are the same." : "It changes nothing."}<//>`;
  const patch = attempt.is_patch && html`
    <div class="row">
      <span class="faint">${before ? `The files that differ from those of ${before.id}, each against the base. The whole patch:` : "The whole patch:"}</span>
      <${Saving} text=${textOf(attempt.files[0][1])} name="change.patch" />
    </div>`;
  return html`${patch}${files.map((file) => html`<${File} key=${`${attempt.id} ${before?.id} ${file.path}`} ...${file} />`)}`;
}

// An attempt without its model calls.
export function useCode(id) {
  const { run, problem, about } = usePage();
  return useAnswer("attempt", id && { run, problem, id, calls: false }, about.scoring);
}

export function Changes({ from, to, layout }) {
  const [before, after] = [useCode(from), useCode(to)];
  const error = after.error ?? before.error;
  if (error) return html`<${Empty}>${error.message}<//>`;
  if (!after.answer || (from && !before.answer)) return html`<${Empty}>Reading…<//>`;
  return html`<${Files} attempt=${after.answer} before=${before.answer} layout=${layout} />`;
}
