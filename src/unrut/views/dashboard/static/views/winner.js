// The best attempt's ancestry: each step with its idea, its gain and its diff.

import { useState } from "preact/hooks";

import { Chip } from "../approaches.js";
import { Changes } from "../code.js";
import { figure } from "../figures.js";
import { Badge, Card, Empty, html, Opener, Outcome, useMore, usePage } from "../ui.js";

const ROUNDING = 1e-11;

export function Winner() {
  const { ancestry } = usePage();
  const steps = ancestry.map((step, index) => ({ ...step, before: ancestry[index - 1] }));
  const [shown, more] = useMore(steps, 100);
  return html`
    <${Card} title="How the best attempt came about" hint="From the first step to the last. Each built on the one above it.">
      ${steps.length ? html`<ol class="steps">${shown.map((step) => html`<${Step} key=${step.id} ...${step} isLast=${step === steps.at(-1)} />`)}</ol>` : html`<${Empty}>No attempt has a score yet.<//>`}
      ${more}
    <//>`;
}

function Step({ id, before, isLast, ...step }) {
  const { about, approach, score } = usePage();
  const [isOpen, setOpen] = useState(isLast);
  const change = step.score !== null && typeof before?.score === "number" && step.score - before.score;
  const isSlight = Math.abs(change) <= ROUNDING * Math.abs(step.score);
  const tone = isSlight ? "" : change > 0 === (about.direction === "maximize") ? "good" : "bad";
  const gain = isSlight ? (change ? "the same but for rounding" : "no change") : `${change > 0 ? "+" : "−"}${figure(Math.abs(change), 3)}`;
  return html`
    <li class=${approach && step.category === approach ? "chosen" : null}>
      <div class="row">
        <b><${Opener} id=${id} /></b>
        <b><${Outcome} ...${step} /></b>
        ${change !== false && html`<span class="toned ${tone}">${gain}</span>`}
        ${step.interval && html`<span>99% interval ${step.interval.map(score).join(" to ")}</span>`}
        ${step.holdout !== null && html`<span>holdout ${score(step.holdout)}</span>`}
        ${(step.is_start || step.move) && html`<${Badge} word="past">${step.is_start ? "start" : step.move}<//>`}
        ${step.category && html`<${Chip} name=${step.category} />`}
        ${step.intent && html`<span class="faint">intent ${step.intent}</span>`}
        ${step.also_saw.length > 0 && html`<span class="faint">also saw ${step.also_saw.map((other) => html`<${Opener} id=${other} />${" "}`)}</span>`}
      </div>
      ${step.idea && html`<p>${step.idea}</p>`}
      <details open=${isOpen} onToggle=${({ target }) => setOpen(target.open)}>
        <summary>${before ? `Changes since ${before.id}` : "Its artifact"}</summary>
        ${isOpen && html`<${Changes} from=${before?.id} to=${id} />`}
      </details>
    </li>`;
}
