// The verdict on a run, and its shares, concentration and best score on one axis of attempts.

import { useLayoutEffect, useRef } from "preact/hooks";

import { Approaches, Chip, select } from "../approaches.js";
import { attemptAxis, axis, below, Chart, scaleFor } from "../charts.js";
import { useCode } from "../code.js";
import { figure, percent, spaced, whole } from "../figures.js";
import { go, route } from "../route.js";
import { Badge, Card, Empty, html, Opener, useMore, usePage } from "../ui.js";
import { Suite } from "./suite.js";

const MOST_BANDS = 48;
const MARKS_ACROSS = 300;
const MOST_LINEAGES = 40;
const MARKS = {
  restart: ["bad", "diamond", "◆"],
  reassign: ["warn", "rect", "■"],
  replan: ["good", "triangle", "▲"],
  reveal: ["link", "circle", "●"],
  polish: ["link", "triangle", "▲"],
};

export function Overview() {
  const { about, header, suite } = usePage();
  const isOver = header.is_present && about.state !== "running";
  const findings = header.findings.length > 0 && html`
    <section class="card"><h2>${isOver ? "The verdict" : "So far"}</h2>
      <dl class="findings">${header.findings.map(([question, answer]) => html`<div key=${question}><dt>${question}</dt><dd>${answer}</dd></div>`)}</dl>
    </section>`;
  const notes = html`
    <${Card} title="Notes">
      <details><summary>The task</summary><pre>${about.task}</pre></details>
      ${header.notes.map((note) => html`<p class="advice">${note}</p>`)}
      ${header.changes.map(([at, change]) => html`<p class="faint">Changed at attempt ${whole(at)}: ${change}</p>`)}
    <//>`;
  const search = html`
    <div class="split">
      <div class="stack"><${Timeline} /><${Decisions} />${!isOver && findings}</div>
      <div class="stack"><${Approaches} />${notes}</div>
    </div>`;
  return html`<div class="stack">${isOver && findings}${header.failure && html`<${Failure} id=${header.failure} />`}${about.attempts === null ? [suite && html`<${Suite} />`, notes] : search}</div>`;
}

function Failure(props) {
  const { current: id } = useRef(props.id); // It stays while it is being read.
  const { answer } = useCode(id);
  return html`
    <${Card} title="Most attempts fail">
      <p>This is the feedback on <${Opener} id=${id} />, which failed as most do.</p>
      <pre>${answer?.feedback}</pre>
    <//>`;
}

export const decisionsSoFar = ({ decisions, header }) => decisions.map((it, index) => ({ ...it, index })).filter((it) => it.after <= header.at);

function Timeline() {
  const page = usePage();
  const { header, timeline, approach } = page;
  const readings = timeline.readings.filter((it) => it.index < header.readings);
  const records = [...timeline.records.filter(([at]) => at <= header.at), ...(header.best ? [[header.at, header.best.score]] : [])];
  const spot = (it) => `${it.kind} ${Math.round((MARKS_ACROSS * it.after) / page.about.attempts)}`;
  const marks = [...new Map(decisionsSoFar(page).filter((it) => it.kind in MARKS).map((it) => [spot(it), it])).values()];
  const scale = scaleFor(records.map(([, score]) => score));

  function tip({ data, value: [at] }) {
    if (data.decision !== undefined) return page.decisions[data.decision].reason;
    const shares = readings.findLast((it) => it.at <= at)?.shares.slice(0, 6) ?? [];
    return html`
      <b>After attempt ${whole(at)}</b>
      ${shares.map(([name, share]) => html`<div><${Chip} name=${name} /> ${percent(share)}</div>`)}
      <div>Best score ${page.score(records.findLast(([number]) => number <= at)?.[1])}</div>`;
  }
  const onClick = ({ data, seriesId }) => {
    if (data?.decision !== undefined) go({ decision: data.decision });
    else if (seriesId?.startsWith("band ")) select(seriesId.slice("band ".length), approach);
  };
  const kinds = Object.entries(MARKS).filter(([kind]) => marks.some((mark) => mark.kind === kind));
  return html`
    <${Card} title="What the cohort is doing" hint="Each band is an approach, and one that fills the top panel is a collapse. The bands follow later corrections of the approaches, and the concentration does not. Select a band to name it, or a mark to see why the controller acted.">
      <${Chart} description="The approaches' shares, concentration and best score${scale.isLog ? ", on a log scale," : ""} by attempt"
        option=${(colors) => option(page, { readings, records, marks, scale }, colors)} tip=${tip} onClick=${onClick} />
      <div class="legend">${kinds.map(([kind, [tone, , glyph]]) => html`<span class="toned ${tone}">${glyph} ${kind}</span>`)}</div>
    <//>`;
}

// Those that there is no room for are left blank, which looks like no approach at all.
function bands(readings, { category, approach }) {
  const totals = new Map();
  for (const [name, share] of readings.flatMap((it) => it.shares)) totals.set(name, (totals.get(name) ?? 0) + share + 1e9 * (name === approach));
  const largest = [...totals.keys()].filter(category).sort((a, b) => totals.get(b) - totals.get(a)).slice(0, MOST_BANDS);
  return largest.map(category).sort((a, b) => a.number - b.number);
}

function option(page, { readings, records, marks, scale }, colors) {
  const { header, approach } = page;
  // A reading is drawn over the attempts that led up to it. After a restart there is a gap until the next.
  const restartsBetween = (from, to) => marks.some((it) => it.kind === "restart" && from <= it.after && it.after < to);
  const steps = readings.flatMap((it, index) => {
    const isFirst = !index || restartsBetween(readings[index - 1].at, it.at);
    return isFirst ? [{ at: it.at - 1, shares: [], concentration: null }, { ...it, at: it.at - 1 }, it] : [it];
  });
  const shares = steps.map((it) => [it.at, new Map(it.shares)]);
  const panel = (index) => ({ xAxisIndex: index, yAxisIndex: index, type: "line", step: index === 2 ? "end" : "start", symbol: "none" });
  const band = ({ name, color }) => ({
    ...panel(0),
    id: `band ${name}`,
    stack: "shares",
    triggerLineEvent: true,
    emphasis: { disabled: true },
    lineStyle: { width: 0 },
    areaStyle: { color, opacity: approach && name !== approach ? 0.15 : 0.9 },
    data: shares.map(([at, own]) => [at, own.get(name) ?? 0]),
  });
  const restarts = marks.filter((mark) => mark.kind === "restart").map((mark) => ({ xAxis: mark.after }));
  const markLine = { silent: true, symbol: "none", label: { show: false }, lineStyle: { color: colors.bad, type: "solid" }, data: restarts };
  const line = (index, lineStyle, data) => ({ ...panel(index), lineStyle, data, markLine });
  const named = (name, gridIndex, more) => axis(colors, { name, gridIndex, nameGap: 9, splitNumber: 2, nameTextStyle: { color: colors.text, align: "left" }, ...more });
  const hidden = { axisLabel: { show: false } };
  const left = Math.max(52, 7 * header.digits + 16);
  return {
    tooltip: { trigger: "axis", axisPointer: { axis: "x" } },
    axisPointer: { link: [{ xAxisIndex: [0, 1, 2] }] },
    grid: [[48, 150], [232, 64], [332, 104], [2, 22]].map(([top, height]) => ({ top, height, left, right: 20, outerBoundsMode: "none" })),
    xAxis: [hidden, hidden, below("attempts"), hidden].map((more, gridIndex) => attemptAxis(colors, page.about.attempts, { gridIndex, ...more })),
    yAxis: [
      named("Share of the lineages", 0, { min: 0, max: 1, axisLabel: { formatter: percent } }),
      named("Concentration, and its threshold (dashed)", 1, { min: 0, max: 1 }),
      named(scale.isLog ? "Best score, on a log scale" : "Best score", 2, scale.settings),
      { gridIndex: 3, show: false, min: -1, max: 1 },
    ],
    series: [
      ...bands(readings, page).map(band),
      line(0, {}, []),
      line(1, { color: colors.text, width: 2 }, steps.map((it) => [it.at, it.concentration])),
      line(1, { color: colors.bad, type: "dashed", width: 1 }, [0, header.at].map((at) => [at, header.threshold])),
      line(2, { color: colors.link, width: 2 }, records.map(([at, score]) => [at, scale.place(score)])),
      {
        type: "scatter",
        xAxisIndex: 3,
        yAxisIndex: 3,
        tooltip: { trigger: "item" },
        data: marks.map(({ after, kind, index }) => ({
          value: [after, kind === "reveal" ? -0.6 : 0.3],
          decision: index,
          symbol: MARKS[kind][1],
          symbolSize: kind === "reveal" ? 8 : 14,
          itemStyle: { color: colors[MARKS[kind][0]], opacity: 1 },
        })),
      },
    ],
  };
}

// The oldest first, so that a new one moves nothing. Reveals are routine, and would bury the rest.
function Decisions() {
  const all = decisionsSoFar(usePage());
  const chosen = all[route().decision];
  const { reveals = [], others = [] } = Object.groupBy(all, (it) => (it.kind === "reveal" ? "reveals" : "others"));
  return html`
    <${Card} title="What the controller did" hint="Open a decision to see its evidence.">
      ${chosen && html`<${Chosen} key=${chosen.index} decision=${chosen} />`}
      ${all.length ? html`<${Listed} decisions=${others} />` : html`<${Empty}>It has had no reason to act.<//>`}
      ${reveals.length > 0 && html`<details class="decision"><summary>Reveals: ${whole(reveals.length)}</summary><${Listed} decisions=${reveals} /></details>`}
    <//>`;
}

function Chosen({ decision }) {
  const node = useRef();
  useLayoutEffect(() => void node.current.scrollIntoView({ block: "nearest" }), []);
  return html`<div class="chosen" ref=${node}><${Decision} ...${decision} open /></div>`;
}

function Listed({ decisions }) {
  const [shown, more] = useMore(decisions, 20);
  return [shown.map((it) => html`<${Decision} key=${it.index} ...${it} />`), more];
}

const Decision = ({ kind, after, reason, evidence, lineages, open }) => html`
  <details class="decision" open=${open}>
    <summary><${Badge} word=${kind} /><span class="faint"> at attempt ${whole(after)}: </span>${reason}</summary>
    ${Object.entries(evidence).map(([name, value]) => html`<div class="faint">${spaced(name)}: ${figure(value, 3)}</div>`)}
    ${lineages.length > 0 && html`<div class="faint">lineages: ${lineages.slice(0, MOST_LINEAGES).join(", ")}${lineages.length > MOST_LINEAGES && ", …"}</div>`}
  </details>`;
