// One attempt in full.

import { useRef, useState } from "preact/hooks";

import { Chip } from "../approaches.js";
import { Files, useCode } from "../code.js";
import { figure } from "../figures.js";
import { link, route } from "../route.js";
import { useAnswer } from "../source.js";
import { Card, Empty, html, IdField, Opener, Outcome, Table, usePage } from "../ui.js";

export function Attempt() {
  const { run, problem, header, about } = usePage();
  const first = useRef(); // A new best must not take the place of what is being read.
  const id = route().attempt ?? (first.current ??= header.best?.id ?? header.failure);
  const { answer, error } = useAnswer("attempt", id && { run, problem, id }, `${about.attempts} ${about.state} ${about.scoring}`);
  // Both links are always there, so that the one with the focus stays what it is.
  const step = (to, text) => html`<a href=${link({ attempt: to ?? id })} aria-disabled=${String(!to)}>${text}</a>`;
  return html`
    <div class="stack">
      <section class="card">
        <div class="row">
          <${IdField} label="Attempt" name="attempt" id=${id} />
          ${step(answer?.previous, "← earlier")}${step(answer?.next, "later →")}
          ${answer && html`<${Facts} ...${answer} />`}
        </div>
        ${answer?.idea && html`<p>${answer.idea}</p>`}
        ${answer?.number > header.at && !header.is_present && html`<p class="advice">This attempt finished after the moment that the slider is at.</p>`}
      </section>
      ${answer ? html`<${Body} attempt=${answer} />` : html`<${Empty}>${error?.message ?? (id ? "Reading…" : "No attempt has finished yet.")}<//>`}
    </div>`;
}

function Facts(attempt) {
  const { score } = usePage();
  const facts = [attempt.move, attempt.intent && `intent ${attempt.intent}`, `epoch ${attempt.epoch}`, attempt.cost];
  return html`
    <b>${attempt.score !== null && "Score "}<${Outcome} ...${attempt} />${attempt.judged && " (judged)"}${attempt.improved && ", its lineage's best so far"}</b>
    ${attempt.interval && html`<span>99% interval ${attempt.interval.map(score).join(" to ")}</span>`}
    ${attempt.holdout !== null && html`<span>Holdout ${score(attempt.holdout)}</span>`}
    ${attempt.category && html`<${Chip} name=${attempt.category} />`}
    <span class="faint">${facts.filter(Boolean).join(" · ")}</span>
    ${attempt.parents.length > 0 && html`<span class="faint">built on ${attempt.parents.map((id) => html`<${Opener} id=${id} />${" "}`)}</span>`}`;
}

const Text = ({ title, hint, children }) => children && html`<${Card} title=${title} hint=${hint}><pre>${children}</pre><//>`;

const Figures = ({ rows, headings: [name, value] }) =>
  rows.length > 0 && html`<${Table} rows=${rows} by=${(it) => it[0]} columns=${[[name, (it) => it[0]], [`#${value}`, (it) => figure(it[1], 9)]]} />`;

function Body({ attempt }) {
  const { score } = usePage();
  return html`
    <div class="split">
      <div class="stack">
        <${Artifact} attempt=${attempt} />
        <${Text} title="Trajectory">${attempt.trajectory}<//>
        ${attempt.calls.length > 0 && html`
          <${Card} title="Model calls" hint="Exactly what was sent, and what came back.">${attempt.calls.map((call) => html`<${Call} ...${call} />`)}<//>`}
      </div>
      <div class="stack">
        <${Card} title="Feedback">
          ${attempt.feedback ? html`<pre>${attempt.feedback}</pre>` : html`<p class="faint">The evaluator gave none.</p>`}
          <${Figures} rows=${Object.entries(attempt.metrics)} headings=${["Metric", "Value"]} />
        <//>
        ${attempt.worst_cases.length > 0 && html`
          <${Card} title="Worst cases" hint="As its lineage is told them."><${Figures} rows=${attempt.worst_cases} headings=${["Case", "Score"]} /><//>`}
        ${attempt.measurements.length > 0 && html`
          <${Card} title="Measurements" hint="Its score is their mean."><p>${attempt.measurements.map(score).join(", ")}</p><//>`}
        <${Text} title="Reflection">${attempt.reflection}<//>
        ${attempt.answers && html`<${Answers} ...${attempt.answers} next=${attempt.next} />`}
        <${Text} title="The three questions" hint="They went unanswered.">${attempt.unanswered}<//>
      </div>
    </div>`;
}

function Artifact({ attempt }) {
  const [wantsChanges, setWantsChanges] = useState(false);
  const parent = attempt.files.length ? attempt.parents[0] : undefined;
  const before = useCode(wantsChanges && parent);
  return html`
    <${Card} title="Artifact" hint=${attempt.prediction && `This attempt is a probe. Its lineage predicted: ${attempt.prediction}`}>
      ${parent && html`<label><input type="checkbox" checked=${wantsChanges} onChange=${({ target }) => setWantsChanges(target.checked)} /> Only the changes since ${parent}</label>`}
      ${before.error && html`<p class="advice">${before.error.message}</p>`}
      <${Files} attempt=${attempt} before=${before.isStale ? undefined : before.answer} />
    <//>`;
}

function Answers({ supporting, opposing, check, decision, hypothesis, probe, next }) {
  const entry = (title, content) => content && html`<h3>${title}</h3><p>${content}</p>`;
  return html`
    <${Card} title="The three questions" hint="It decided to ${decision}.">
      ${entry("Evidence for going on", supporting)}${entry("Evidence against", opposing)}
      ${entry("The cheapest check", check)}${entry("Hypothesis", hypothesis)}
      ${probe && html`
        ${entry("Probe", html`It predicts: ${probe.prediction} ${next && html`<${Opener} id=${next}>See how it did.<//>`}`)}
        <pre>${Object.values(probe.artifact).join("\n")}</pre>`}
    <//>`;
}

function Call({ role, model, messages, text, reasoning, refusal, tool_calls: calls }) {
  const said = (content, toolCalls = []) => [content, ...toolCalls.map((it) => `${it.name}(${it.arguments})`)].filter(Boolean).join("\n");
  const turn = (title, content) => html`<h3>${title}</h3><pre>${content || "(empty)"}</pre>`;
  return html`
    <details>
      <summary>${role}<span class="faint"> · ${model}</span></summary>
      ${messages.map((it) => turn(it.role, said(it.content, it.tool_calls)))}
      ${reasoning && turn("reasoning", reasoning)}${refusal ? turn("refusal", refusal) : turn("reply", said(text, calls))}
    </details>`;
}
