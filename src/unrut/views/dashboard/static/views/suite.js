// A suite as a whole: its solve rate by trial, and its problems.

import { count, figure, percent, whole } from "../figures.js";
import { fateOf, toProblem } from "../header.js";
import { link } from "../route.js";
import { Badge, Bar, Card, Empty, html, Table, usePage } from "../ui.js";

const TONES = { solved: "good", open: "past", "not solved": "bad" };

export function Suite() {
  const { problems, trials, begun } = usePage().suite;
  const fate = ([, isOpen, trial]) => fateOf(isOpen, trial !== null);
  const waiting = problems - begun.length;
  return html`
    <div class="split">
      <${Card} title="Problems" hint="Open one to see its search.${waiting ? ` Not begun: ${count(waiting, "more problem")}.` : ""}">
        <${Table} rows=${begun} by=${([name]) => name} first=${200} columns=${[
          ["Problem", ([name]) => html`<a href=${link(toProblem(name))}>${name}</a>`],
          ["State", (row) => html`<${Badge} word=${TONES[fate(row)]}>${fate(row)}<//>`],
          ["#Solved at trial", (row) => row[2] ?? "–"],
          ["#Attempts", (row) => whole(row[3])],
          ["#Best score", (row) => figure(row[4])],
        ]} />
      <//>
      <${Card} title="Solve rate" hint="Each row includes the trials before it.">
        ${trials.length === 0 ? html`<${Empty}>No attempt has finished yet.<//>` : html`
          <${Table} rows=${trials} by=${([trial]) => trial} columns=${[
            ["#Trial", ([trial]) => trial],
            ["#Solved", ([, solved]) => whole(solved)],
            ["#Rate", ([, , rate]) => html`<${Bar} share=${rate} /> ${percent(rate)}`],
            ["Spent by then", (row) => row[3]],
          ]} />`}
      <//>
    </div>`;
}
