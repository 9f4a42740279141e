// Every attempt: in the family tree, on the map of approaches, and in its lineage's lane.

import { Approaches, Chip, select } from "../approaches.js";
import { attemptAxis, axis, below, Chart } from "../charts.js";
import { whole } from "../figures.js";
import { go } from "../route.js";
import { Card, Empty, html, Opener, Outcome, Table, usePage } from "../ui.js";
import { decisionsSoFar } from "./overview.js";
import { Tree } from "./tree.js";

const LANES_AT_ONCE = 32;
const MOST_RULED = 100;
const MOST_NAMED = 60;
const MANY = 2000;
const CROSS = "path://M2 0L5 3L8 0L10 2L7 5L10 8L8 10L5 7L2 10L0 8L3 5L0 2Z";

const named = ([index, id, lineage, intent, status, score, category, place, parent]) => ({ number: index + 1, id, lineage, intent, status, score, category, place, parent });

export function Lineages() {
  const page = usePage();
  const attempts = page.attempts.slice(0, page.header.at).map(named);
  if (!attempts.length) return html`<${Card} title="Lineages"><${Empty}>No attempt has finished yet.<//><//>`;

  const lineages = [...Map.groupBy(attempts, (it) => it.lineage).values()].sort((a, b) => a[0].lineage.slice(1) - b[0].lineage.slice(1));
  const groups = [...Map.groupBy(attempts, (it) => `${it.score === null} ${page.category(it.category)?.color} ${it.category === page.approach}`).values()];
  const series = (colors, place, symbolSize) => groups.map((group) => ({
    type: "scatter",
    symbol: group[0].score === null ? CROSS : "circle",
    symbolSize,
    large: attempts.length > MANY,
    largeThreshold: 0,
    progressive: 0,
    itemStyle: { color: page.category(group[0].category)?.color ?? colors.faint, opacity: page.approach && group[0].category !== page.approach ? 0.15 : 0.9 },
    data: group.map(place),
  }));
  const attemptAt = ({ seriesIndex, dataIndex }) => groups[seriesIndex]?.[dataIndex];
  const handlers = {
    onClick: (point) => (attemptAt(point) ? go({ view: "attempt", attempt: attemptAt(point).id }) : select(point.name, page.approach)),
    tip: (point) => {
      const it = attemptAt(point);
      return html`${it && html`<div><b>${it.id}</b>, <${Outcome} ...${it} /></div>`}<${Chip} name=${it ? it.category : point.name} />`;
    },
  };
  return html`
    <div class="stack">
      <${Tree} attempts=${attempts} />
      <div class="split">
        <${Card} title="Map" hint="Each approach has an island, the oldest in the middle. Within one, near points are alike.">
          <${Chart} size="high" description="A map of the attempts, grouped by approach" option=${(colors) => mapOption(page, series, colors)} ...${handlers} />
        <//>
        <${Approaches} />
      </div>
      <div class="split">
        <${Card} title="Lanes" hint="One for each lineage. A cross is an attempt with no score, and a line a restart. Select an attempt to open it.">
          <${Chart} description="Each lineage's attempts in order, coloured by approach" option=${(colors) => laneOption(page, lineages, series, colors)} ...${handlers} />
        <//>
        <${Listed} lineages=${lineages} />
      </div>
    </div>`;
}

function Listed({ lineages }) {
  const sign = usePage().about.direction === "maximize" ? 1 : -1;
  const merit = (it) => (it.score === null ? -Infinity : sign * it.score);
  const rows = lineages.map((own) => ({ ...own.reduce((best, it) => (merit(it) > merit(best) ? it : best)), attempts: own.length }));
  return html`
    <${Card} title="Lineages" hint="Each with its best attempt, from which you can step to the others.">
      <div class="tall">
        <${Table} rows=${rows} by=${(it) => it.lineage} columns=${[
          ["Best", (it) => html`<${Opener} id=${it.id} />`],
          ["#Score", (it) => html`<${Outcome} ...${it} />`],
          ["#Attempts", (it) => whole(it.attempts)],
          ["Approach", (it) => html`<${Chip} name=${it.category} />`],
        ]} />
      </div>
    <//>`;
}

function laneOption(page, lineages, series, colors) {
  const lane = new Map(lineages.map(([it], index) => [it.lineage, index]));
  const restarts = decisionsSoFar(page).filter((it) => it.kind === "restart");
  const markLine = { silent: true, symbol: "none", label: { show: false }, lineStyle: { color: colors.bad, type: "solid" }, data: restarts.map((it) => ({ xAxis: it.after + 0.5 })) };
  const [scrolls, isCrowded] = [lineages.length > LANES_AT_ONCE, lineages.length > MOST_RULED];
  return {
    grid: { top: 8, left: 116, right: scrolls ? 44 : 16, bottom: 44 },
    xAxis: attemptAxis(colors, page.about.attempts, below("attempts")),
    yAxis: axis(colors, {
      type: "category",
      inverse: true,
      data: lineages.map(([it]) => `${it.lineage} ${it.intent ?? ""}`),
      splitLine: { show: !isCrowded, lineStyle: { color: colors.line } },
      axisLabel: { width: 106, overflow: "truncate", interval: isCrowded ? Math.ceil(lineages.length / 20) : "auto" },
    }),
    dataZoom: [{ type: "slider", show: scrolls, yAxisIndex: 0, right: 8, width: 18, showDataShadow: false, showDetail: false, filterMode: "none" }],
    series: [...series(colors, (it) => [it.number, lane.get(it.lineage)], isCrowded ? 3 : scrolls ? 7 : 11), { type: "line", data: [], markLine }],
  };
}

function mapOption({ categories, category, sizes, approach, header }, series, colors) {
  // The frame grows by a fifth now and then, and never creeps.
  const farthest = Math.sqrt(categories.reduce((most, it) => Math.max(most, it.number), 1) - 1) + 0.8;
  const reach = 1.2 ** Math.max(3, Math.ceil(Math.log(farthest) / Math.log(1.2)));
  const frame = { type: "value", show: false, min: -reach, max: reach };
  const room = Math.min(220, (0.8 * (innerWidth < 1150 ? innerWidth - 80 : Math.min(880, 0.58 * innerWidth))) / reach);
  const label = ({ name, number, centre: [x, y] }) => ({
    name,
    value: [x, y - 0.35],
    label: {
      show: true,
      position: "bottom",
      distance: 0,
      formatter: () => (room < 50 && name !== approach ? `#${number}` : `#${number} ${name}`),
      color: name === approach ? colors.text : colors.faint,
      fontSize: 11,
      width: name === approach ? 260 : room,
      overflow: "truncate",
    },
  });
  const labelled = sizes.filter(([name], index) => index < MOST_NAMED || name === approach).map(([name]) => category(name)).filter(Boolean);
  return {
    grid: { top: 0, left: 0, right: 0, bottom: 8 },
    xAxis: frame,
    yAxis: frame,
    series: [
      ...series(colors, (it) => it.place ?? [null, null], header.at > MANY ? 3 : 8),
      { type: "scatter", symbolSize: 1, itemStyle: { color: "transparent", opacity: 1 }, data: labelled.map(label) },
    ],
  };
}
