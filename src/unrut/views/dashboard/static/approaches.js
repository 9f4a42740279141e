// Approaches by number, colour and name. Selecting one highlights it in every view.

import { useState } from "preact/hooks";

import { count, whole } from "./figures.js";
import { go } from "./route.js";
import { Card, Empty, html, Swatch, useMore, usePage } from "./ui.js";

const SEARCHED_FROM = 10;

export function Chip({ name }) {
  const { category, approach } = usePage();
  const known = category(name);
  if (!known) return html`<span class="faint">${name ?? "not read"}</span>`;
  return html`
    <button class="chip" aria-pressed=${String(name === approach)} title=${known.description} onClick=${() => select(name, approach)}>
      <${Swatch} color=${known.color} /><small>#${known.number}</small> ${name}
    </button>`;
}

export const select = (name, approach) => go({ approach: name === approach ? null : name }, { replace: true });

// In the order of their numbers, so that nothing moves while the run goes on.
export function Approaches() {
  const { sizes, category, approach } = usePage();
  const [sought, setSought] = useState("");
  const all = sizes.map(([name, attempts]) => ({ ...category(name), attempts })).filter((it) => it.name).sort((a, b) => a.number - b.number);
  const [shown, more] = useMore(all.filter((it) => `#${it.number} ${it.name} ${it.description ?? ""}`.toLowerCase().includes(sought.toLowerCase())), 60);
  const entry = ({ name, description, attempts }) => html`
    <li key=${name} class=${name === approach ? "chosen" : null}>
      <${Chip} name=${name} /> <span class="faint">× ${whole(attempts)}</span>
      ${description && html`<div class="hint">${description}</div>`}
    </li>`;
  return html`
    <${Card} title=${count(all.length, "approach", "approaches")} hint="Each with its number of attempts. Select one to highlight it in every view.">
      ${all.length >= SEARCHED_FROM && html`<input type="search" aria-label="Find an approach" placeholder="Find an approach" value=${sought} onInput=${({ target }) => setSought(target.value)} />`}
      ${all.length ? html`<ul class="approaches">${shown.map(entry)}</ul>` : html`<${Empty}>No attempt has been read yet.<//>`}
      ${more}
    <//>`;
}
