// The parts that all views are made of. A string always becomes a text node, so no text of a model's can become markup.

import htm from "htm";
import { createContext, h } from "preact";
import { useContext, useLayoutEffect, useState } from "preact/hooks";

import { spaced, whole } from "./figures.js";
import { go, link } from "./route.js";

export const html = htm.bind(h);

// One moment of one run: the parts that the server gave, and what `main.js` adds to them.
export const Page = createContext();
export const usePage = () => useContext(Page);

export const Card = ({ title, hint, children }) => html`
  <section class="card"><h2>${title}</h2>${hint && html`<p class="hint">${hint}</p>`}${children}</section>`;

// One of unrut's own messages, in which backticks mark a command. The page has no --set to speak of.
export const Said = ({ text }) => text.replace(/^--set [^:]*: /gm, "").split("`").map((part, index) => (index % 2 ? html`<code>${part}</code>` : part));

export const Empty = ({ children }) => html`<p class="empty">${children}</p>`;

export const Badge = ({ word, children }) => html`<span class="badge ${word}">${children ?? word}</span>`;

export const Opener = ({ id, children }) => html`<a href=${link({ view: "attempt", attempt: id })}>${children ?? id}</a>`;

export const Swatch = ({ color }) => html`<i class="swatch" style=${{ background: color }} />`;

export const Bar = ({ share }) => html`<span class="meter"><i style=${{ width: `${100 * share}%` }} /></span>`;

export const Outcome = ({ score, status }) => (score === null ? spaced(status) : usePage().score(score));

// The `first` few items, and a button that brings more.
export function useMore(items, first) {
  const [shown, setShown] = useState(first);
  const rest = items.length - shown;
  const more = rest > 0 && html`<button type="button" class="more" onClick=${() => setShown(4 * shown)}>Show more (${whole(rest)} left)</button>`;
  return [items.slice(0, shown), more];
}

// A column is a heading and a function of a row, or is left out if false. "#" before a heading marks numbers.
export function Table({ rows, columns, by = (row) => row.id ?? row.name, first = 50 }) {
  const [shown, more] = useMore(rows, first);
  const page = usePage();
  const kept = columns.filter(Boolean).map(([heading, cell]) => [heading.replace(/^#/, ""), cell, heading.startsWith("#") ? "number" : null]);
  const line = (row) => html`
    <tr key=${by(row)} class=${page?.approach && row.category === page.approach ? "chosen" : null}>
      ${kept.map(([, cell, kind]) => html`<td class=${kind}>${cell(row)}</td>`)}
    </tr>`;
  return html`
    <div class="scroll"><table>
      <thead><tr>${kept.map(([heading, , kind]) => html`<th class=${kind}>${heading}</th>`)}</tr></thead>
      <tbody>${shown.map(line)}</tbody>
    </table></div>
    ${more}`;
}

// What is typed stays until it is entered, or until the page moves to another attempt.
export function IdField({ label, name, id = "" }) {
  const [typed, setTyped] = useState(id);
  useLayoutEffect(() => setTyped(id), [id]);
  const enter = (event) => (event.preventDefault(), go({ [name]: typed.trim() }));
  return html`
    <form class="row" onSubmit=${enter}>
      <input aria-label=${label} size="9" value=${typed} onInput=${({ target }) => setTyped(target.value)} /><button>Open</button>
    </form>`;
}

export function Copy({ text, disabled, children = "Copy" }) {
  const [outcome, setOutcome] = useState({});
  const copy = () =>
    (navigator.clipboard?.writeText(text) ?? Promise.reject()).then(
      () => setOutcome({ text, said: "Copied." }),
      () => setOutcome({ text, said: "The browser did not allow that. Select the text instead." }),
    );
  return html`<button disabled=${disabled} onClick=${copy}>${children}</button><span class="faint" aria-live="polite">${outcome.text === text && outcome.said}</span>`;
}
