// The runs in a folder, by task and by strategy, with their curves overlaid.

import { useEffect, useState } from "preact/hooks";

import { axis, below, Chart, scaleFor } from "../charts.js";
import { count, figure } from "../figures.js";
import { go, link } from "../route.js";
import { useFollowed } from "../source.js";
import { Badge, Card, Empty, html, Swatch, Table } from "../ui.js";

export function Runs({ frame }) {
  const { answer, error } = useFollowed("runs", {});
  const only = answer?.runs.length === 1 && answer.runs[0].name;
  useEffect(() => void (only && go({ run: only }, { replace: true })), [only]);
  const none = html`<${Empty}>${answer ? "There is no run here yet. One that is starting will appear by itself." : "Reading the runs…"}<//>`;
  return frame(null, error, html`<main class="stack">${answer?.tasks.length ? answer.tasks.map((task) => html`<${Task} ...${task} />`) : none}</main>`);
}

function Task({ title, direction, digits, groups }) {
  const [hidden, setHidden] = useState([]);
  const toggle = (name) => setHidden(hidden.includes(name) ? hidden.filter((it) => it !== name) : [...hidden, name]);
  const score = (value) => figure(value, digits);
  const drawn = groups.filter((group) => !hidden.includes(group.name)).flatMap((group) => group.runs).filter((run) => !run.error);
  const scale = scaleFor(drawn.flatMap((run) => run.scores.map(([, value]) => value)).filter((value) => value !== null));
  const curves = (yAxis, pointsOf) => (colors) => ({
    grid: { top: 28, left: 64, right: 16, bottom: 44 },
    xAxis: axis(colors, { ...below("attempts"), minInterval: 1, splitLine: { show: false } }),
    yAxis: axis(colors, { nameTextStyle: { color: colors.text, align: "left" }, ...yAxis }),
    series: drawn.map((run) => ({ type: "line", step: "end", symbolSize: 8, itemStyle: { opacity: 0 }, lineStyle: { color: run.color }, data: pointsOf(run) })),
  });
  const tip = ({ seriesIndex }) => drawn[seriesIndex].name;

  const isGrouped = groups.some((group) => group.name !== group.runs[0].name);
  const rows = groups.flatMap((group) => [...(isGrouped ? [{ ...group, isGroup: true }] : []), ...group.runs]);
  const name = (it) => html`
    ${isGrouped === Boolean(it.isGroup) && html`
      <input type="checkbox" checked=${!hidden.includes(it.name)} aria-label="Draw ${it.name}" onChange=${() => toggle(it.name)} /> <${Swatch} color=${it.color} />`}
    ${it.isGroup ? html`<b>${it.name}</b>` : html`<a class=${isGrouped ? "member" : null} href=${link({ run: it.name })}>${isGrouped ? it.name.split("/").at(-1) : it.name}</a>`}`;
  return html`
    <${Card} title=${title || "Runs that cannot be read"} hint=${direction && `The best first, and ${direction === "maximize" ? "higher" : "lower"} is better.`}>
      ${direction && html`
        <div class="grid">
          <${Chart} size="low" description="Each run's best score by attempt" tip=${tip}
            option=${curves({ ...scale.settings, name: scale.isLog ? "Best score, on a log scale" : "Best score" }, (run) => run.scores.map(([at, value]) => [at, scale.place(value)]))} />
          <${Chart} size="low" description="Each run's concentration by attempt" tip=${tip}
            option=${curves({ min: 0, max: 1, name: "Concentration" }, (run) => run.concentrations)} />
        </div>`}
      <${Table} rows=${rows} first=${200} by=${(it) => `${it.isGroup} ${it.name}`} columns=${[
        [isGrouped ? "Strategy and run" : "Run", (it) => html`<span class="unbroken">${name(it)}</span>`],
        ["#Best score", (it) => (it.isGroup ? html`<b>${score(it.mean)}</b>` : score(it.best))],
        ["State", (it) => (it.isGroup ? html`<span class="faint">mean of ${count(it.runs.filter((run) => run.best !== null).length, "run")}</span>` : html`<${Badge} word=${it.state} />`)],
        ["Verdict", (it) => it.error ?? it.verdict],
        ["Spent", (it) => it.spend && html`${it.spend}<div class="faint">${it.model}</div>`],
      ]} />
    <//>`;
}
