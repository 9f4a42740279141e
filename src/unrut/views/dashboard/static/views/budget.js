// Where the budget went and what it yielded, and the levers of a live run.

import { useState } from "preact/hooks";

import { figure, percent, whole } from "../figures.js";
import { Effects, useCommand, useEdits } from "../steering.js";
import { Bar, Card, Empty, html, Said, Table, usePage } from "../ui.js";

const UNITS = { attempts: "Attempts", calls: "Calls", tokens: "Tokens", usd: "Dollars", minutes: "Minutes" };
const LEGEND = "Paid off: attempts that beat their lineage's best, or set a record. Chance: the 95% range for the chance that one more would pay off. Rise: its share of the best score's rise.";
const NO_ATTEMPTS = { name: "other calls", attempts: 0, paid: 0, rise_share: 0 };
const ACTIONS = {
  restart: ["Restart", "This archives the work so far, and new lineages start from the task alone.", "The run has restarted."],
  stop: ["Stop", "The run ends once the calls in flight are in. `unrut resume` goes on from there.", "The run is stopping."],
};

export function Budget() {
  const { moves, intents, models, other } = usePage().yields;
  return html`
    <div class="stack">
      <${Levers} />
      <${Card} title="Where the budget went" hint=${LEGEND}>
        ${moves.length + intents.length + models.length === 0 && html`<${Empty}>No attempt has finished yet.<//>`}
        <${Yields} kind="Move" rows=${[...moves, ...(other ? [{ ...NO_ATTEMPTS, ...other }] : [])]} />
        ${other && html`<p class="hint">Other calls are those of the planner, the referee, rescoring and unfinished attempts.</p>`}
        ${moves.map((it) => html`<p key=${it.name}>${it.sentence}</p>`)}
        <${Yields} kind="Intent" rows=${intents} />
        <${Yields} kind="Model" rows=${models.length > 1 || !moves.length ? models : []} />
      <//>
    </div>`;
}

function Yields({ kind, rows }) {
  const { score } = usePage();
  const total = rows.reduce((sum, it) => sum + it.amount, 0) || 1;
  return rows.length > 0 && html`
    <h3>By ${kind.toLowerCase()}</h3>
    <div class="yields"><${Table} rows=${rows} columns=${[
      [kind, (it) => html`<b>${it.name}</b>`],
      ["#Attempts", (it) => whole(it.attempts)],
      ["#Calls", (it) => whole(it.usage.calls)],
      ["#Cost", (it) => html`${it.cost} <${Bar} share=${it.amount / total} />`],
      ["#Rise", (it) => html`${percent(it.rise_share)} <${Bar} share=${it.rise_share} />`],
      ["#Paid off", (it) => whole(it.paid)],
      ["#Chance", (it) => it.attempts > 0 && `${Math.round(100 * it.pay_rate_low)}–${Math.round(100 * it.pay_rate_high)}%`],
      ["#Best score", (it) => score(it.best_score)],
    ]} /></div>`;
}

function Levers() {
  const { run, controls, isLive } = usePage();
  const [edits, command] = [useEdits("budget", "limits"), useCommand()];
  const [asked, setAsked] = useState(null);
  const change = async (event) => (event.preventDefault(), await command.send("steer", edits.query, "The budget is changed.")) && edits.discard();
  const confirm = () => (setAsked(null), command.send("steer", { run, action: asked }, ACTIONS[asked][2]));
  const isBarred = (action) => action === "restart" && controls.is_polishing;
  return html`
    <${Card} title="Steer the run" hint="This card is always about the present.">
      <form onSubmit=${change} onKeyDown=${({ key }) => key === "Escape" && setAsked(null)}>
        <div class="row">
          ${controls.limits.map(([unit, limit, used]) => html`
            <label key=${unit}>${UNITS[unit]}: ${figure(used, 3)} of ${isLive ? edits.field(unit, `Limit on ${unit}`, limit) : figure(limit)}</label>`)}
        </div>
        <div class="row">
          <button class="primary" disabled=${!command.isIdle || !edits.query || !edits.isSound}>Change the budget</button>
          ${Object.entries(ACTIONS).map(([action, [label]]) => html`
            <button type="button" key=${action} disabled=${!command.isIdle || isBarred(action)} onClick=${() => setAsked(action)}>${label}…</button>`)}
          ${command.status}
        </div>
        ${isLive && controls.is_polishing && html`<p class="hint">The run is in its closing polish. To search again, raise the budget.</p>`}
        ${isLive && asked && html`
          <div class="row effects">
            <span><${Said} text=${ACTIONS[asked][1]} /></span>
            <button type="button" class="primary" onClick=${confirm}>${ACTIONS[asked][0]} the run</button>
            <button type="button" onClick=${() => setAsked(null)}>Cancel</button>
          </div>`}
        ${isLive && html`<${Effects} error=${edits.error} effects=${edits.answer?.effects} />`}
      </form>
    <//>`;
}
