// The best of each approach, the front of tradeoffs, and the archive.

import { Chip } from "../approaches.js";
import { axis, below, Chart, scaleFor } from "../charts.js";
import { count, figure, whole } from "../figures.js";
import { go, link } from "../route.js";
import { Card, Empty, html, Opener, Table, usePage } from "../ui.js";

const MOST_SHOWN_TO = 4;

export function Portfolio() {
  const page = usePage();
  const { portfolio, approaches, archive, front, category } = page;
  const approach = (it) => html`
    ${it.is_start && !it.category ? "a starting program" : html`<${Chip} name=${it.category} />`}
    <div class="hint">${category(it.category)?.description}</div>`;
  return html`
    <div class="stack">
      <${Card} title="Portfolio" hint="The best attempt of each approach, over all epochs.${approaches > portfolio.length ? ` These are the best ${portfolio.length} of ${whole(approaches)}.` : ""}">
        ${portfolio.length === 0 ? html`<${Empty}>No attempt has a score yet.<//>` : html`
          <${Table} rows=${portfolio} by=${(it) => it.category ?? it.id} columns=${[
            ["Approach", approach],
            ...scoreColumns(page, portfolio),
            ["#Attempts", (it) => whole(it.attempts)],
            ["Intent", (it) => it.intent],
            ...attemptColumns(page),
          ]} />`}
      <//>
      ${front.members.length > 1 && html`<${Front} />`}
      <${Card} title="Archive" hint="The work of ended lineages. It is hidden from the agents until it is revealed. Each restart begins an epoch. Lineages that only fell behind are not archived.">
        ${archive.length ? archive.map((it) => html`<${Epoch} key=${it.epoch} ...${it} />`) : html`<${Empty}>No lineage has ended yet.<//>`}
      <//>
    </div>`;
}

const scoreColumns = ({ score }, rows) => [
  ["#Score", (it) => score(it.score)],
  rows.some((it) => it.interval) && ["#99% interval", (it) => it.interval?.map(score).join(" to ")],
  rows.some((it) => it.holdout !== null) && ["#Holdout", (it) => score(it.holdout)],
];

const attemptColumns = ({ header: { best } }) => [
  ["Attempt", (it) => html`<${Opener} id=${it.id} />`],
  ["Compare", (it) => it.id !== best.id && html`<a class="unbroken" href=${link({ view: "compare", a: it.id, b: best.id })}>with the best</a>`],
];

function Front() {
  const page = usePage();
  const { tradeoffs, members } = page.front;
  const chart = ([name, direction], index) => {
    const points = members.filter((it) => it.tradeoffs[index] !== null);
    const [across, up] = [scaleFor(points.map((it) => it.tradeoffs[index])), scaleFor(points.map((it) => it.score))];
    const option = (colors) => ({
      grid: { top: 28, left: 64, right: 24, bottom: 44 },
      xAxis: axis(colors, { ...across.settings, ...below(`${name}, ${direction === "maximize" ? "higher" : "lower"} is better`) }),
      yAxis: axis(colors, { ...up.settings, name: "score" }),
      series: [{
        type: "scatter",
        symbolSize: 12,
        data: points.map((it) => ({
          value: [across.place(it.tradeoffs[index]), up.place(it.score)],
          itemStyle: { color: page.category(it.category)?.color ?? colors.faint, opacity: page.approach && it.category !== page.approach ? 0.15 : 0.9 },
        })),
      }],
    });
    const tip = ({ dataIndex }) => `${points[dataIndex].id}: ${page.score(points[dataIndex].score)}, ${name} ${figure(points[dataIndex].tradeoffs[index])}`;
    const open = ({ dataIndex }) => go({ view: "attempt", attempt: points[dataIndex].id });
    return html`<${Chart} key=${name} size="low" description="The front's scores against ${name}" option=${option} tip=${tip} onClick=${open} />`;
  };
  return html`
    <${Card} title="Front" hint="No other attempt beats these on the score and on every tradeoff, or they are the best on some case.">
      <div class="grid">${tradeoffs.map(chart)}</div>
      <${Table} rows=${members} columns=${[
        ["Approach", (it) => html`<${Chip} name=${it.category} />`],
        ...scoreColumns(page, members),
        ...tradeoffs.map(([name], index) => [`#${name}`, (it) => figure(it.tradeoffs[index])]),
        ...attemptColumns(page),
      ]} />
    <//>`;
}

function Epoch({ epoch, attempts, lineages, best }) {
  const { score } = usePage();
  const audience = (names) => names.slice(0, MOST_SHOWN_TO).join(", ") + (names.length > MOST_SHOWN_TO ? ` and ${whole(names.length - MOST_SHOWN_TO)} more` : "");
  return html`
    <h3>Epoch ${epoch}: ${count(attempts, "archived attempt")} by ${count(lineages, "lineage")}</h3>
    <${Table} rows=${best} columns=${[
      ["Approach", (it) => html`<${Chip} name=${it.category} />`],
      ["#Score", (it) => score(it.score)],
      ["Attempt", (it) => html`<${Opener} id=${it.id} />`],
      ["Shown to", (it) => audience(it.shown_to) || html`<span class="faint">nobody</span>`],
    ]} />`;
}
