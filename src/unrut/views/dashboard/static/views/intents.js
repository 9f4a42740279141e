// What each intent was meant to do against what it did, and the tuning of their weights.

import { Chip } from "../approaches.js";
import { percent, whole } from "../figures.js";
import { Effects, useCommand, useEdits } from "../steering.js";
import { Badge, Card, Copy, Empty, html, Opener, Table, usePage } from "../ui.js";

const TONES = { keep: "good", drop: "bad" };

export function Intents() {
  const { intents, tuning } = usePage();
  return html`
    <div class="stack">
      <${Card} title="Tune the weights" hint="This card is always about the present. The advice goes by each intent's first attempts, as in unrut intents.">
        ${tuning?.intents.length ? html`<${Tuner} />` : html`<${Empty}>This run has no intents now. They are set in cohort.intents.<//>`}
      <//>
      ${intents && html`<${Results} />`}
    </div>`;
}

function Tuner() {
  const { tuning, isLive } = usePage();
  const [edits, command] = [useEdits("deal", "weights"), useCommand()];
  const supposed = edits.answer ?? tuning;
  const slotsOf = ({ name }) => (edits.error ? "–" : supposed.intents.find((it) => it.name === name)?.slots);
  const advice = ({ brief, name }) => {
    const given = tuning.advice.find((it) => it.brief === brief && it.name === name);
    return given && html`<${Badge} word=${TONES[given.verdict] ?? "past"}>${given.verdict}<//> <span class="faint">${given.evidence}</span>`;
  };
  const apply = async (event) => (event.preventDefault(), await command.send("apply", edits.query, "Applied.")) && edits.discard();
  return html`
    <div class="split">
      <form onSubmit=${apply}>
        <${Table} rows=${tuning.intents} first=${200} columns=${[
          ["Intent", (it) => html`<b title=${it.brief}>${it.name}</b>`],
          ["Weight", (it) => edits.field(it.name, `Weight of ${it.name}`, it.weight)],
          isLive && [tuning.is_fixed ? "#Slots now" : "#Under way", (it) => it.held],
          [`#Slots by weight, of ${tuning.size}`, (it) => html`<b class="slots">${slotsOf(it)}</b>`],
          ["Advice", advice],
        ]} />
        <div class="row">
          <button class="primary" disabled=${!command.isIdle || !edits.query || !edits.isSound}>Apply to the live run</button>
          <button type="button" disabled=${!edits.query} onClick=${edits.discard}>Discard</button>
          ${command.status}
        </div>
        <${Effects} error=${edits.error} effects=${isLive ? edits.answer?.effects : []} />
      </form>
      <div>
        <div class="row"><${Copy} text=${supposed.yaml} disabled=${!edits.isSound}>Copy the YAML<//></div>
        <pre class="yaml">${edits.error ? "There is no YAML for these weights." : supposed.yaml}</pre>
      </div>
    </div>`;
}

function Results() {
  const { intents, category, approach, score } = usePage();
  function produced({ realised, placed }) {
    const part = ([name, number]) => html`
      <span key=${name} title=${name} class=${approach && name !== approach ? "dim" : null} style=${{ width: `${(100 * number) / placed}%`, background: category(name)?.color }} />`;
    const label = ([name, number]) => html`<span key=${name}><${Chip} name=${name} /> ${percent(number / placed)}</span>`;
    return html`<div class="shares">${realised.map(part)}</div><div class="legend">${realised.slice(0, 3).map(label)}</div>`;
  }
  return html`
    <${Card} title="Planned against realised" hint="The best intent first. An attempt paid off if it beat its lineage's best or set a record. The closing polish uses no intents, and is left out.">
      ${intents.length === 0 ? html`<${Empty}>No attempt has finished yet.<//>` : html`
        <${Table} rows=${intents} by=${(it) => it.name ?? ""} columns=${[
          ["Intent", (it) => html`<b>${it.name ?? "no intent"}</b><div class="hint brief">${it.brief}</div><div class="advice">${it.advice}</div>`],
          ["What it produced", produced],
          ["#Attempts", (it) => whole(it.attempts)],
          ["#Valid", (it) => percent(it.valid / it.attempts)],
          ["#Paid off", (it) => whole(it.gains)],
          ["#Best", ({ best }) => (best ? html`<${Opener} id=${best.id}>${score(best.score)}<//>` : "–")],
          ["#Cost", (it) => it.cost.split(", ").map((part) => html`<div>${part}</div>`)],
        ]} />`}
    <//>`;
}
