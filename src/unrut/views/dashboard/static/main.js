// The page is a function of its address and of the server's latest answer. Preact keeps whatever has not changed.

import { render } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import { Colors, themeColors } from "./charts.js";
import { figure } from "./figures.js";
import { Controls, Standing, Where } from "./header.js";
import { route, useRoute } from "./route.js";
import { Disconnected, isReport, useAnswer, useFollowed } from "./source.js";
import { Empty, html, Page, Said } from "./ui.js";
import { Attempt } from "./views/attempt.js";
import { Budget } from "./views/budget.js";
import { Compare } from "./views/compare.js";
import { Intents } from "./views/intents.js";
import { Lineages } from "./views/lineages.js";
import { Overview } from "./views/overview.js";
import { Portfolio } from "./views/portfolio.js";
import { Runs } from "./views/runs.js";
import { Winner } from "./views/winner.js";

// `parts` are what a view needs of the server, as `parts.py` names them. Some views need no single search.
const VIEWS = new Map([
  ["overview", { title: "Overview", View: Overview, parts: "timeline,decisions,sizes", isOfTheRun: true }],
  ["winner", { title: "Winner", View: Winner, parts: "ancestry" }],
  ["lineages", { title: "Lineages", View: Lineages, parts: "attempts,decisions,sizes" }],
  ["portfolio", { title: "Portfolio", View: Portfolio, parts: "portfolio,approaches,front,archive" }],
  ["intents", { title: "Intents", View: Intents, parts: "intents,tuning", isOfTheRun: true }],
  ["budget", { title: "Budget", View: Budget, parts: "yields,controls", isOfTheRun: true }],
  ["compare", { title: "Compare", View: Compare, parts: "portfolio" }],
  ["attempt", { title: "Attempt", View: Attempt, parts: "" }],
]);
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function App() {
  const { run: named } = useRoute();
  const [colors, toggleTheme] = useTheme();
  const { answer, error } = useAnswer("names", {}, named);
  const run = named ?? (answer?.names.length === 1 ? answer.names[0] : null);
  const frame = (where, failure, content) => html`
    <div class="bar">
      <strong class="brand">unrut</strong><span id="where">${where}</span><button onClick=${toggleTheme}>Light / dark</button>
    </div>
    ${failure && html`<p class="alert" role="alert"><${Said} text=${failure.message} /></p>`}
    ${content}`;
  if (!answer) return frame(null, error, null);
  return html`
    <${Colors.Provider} value=${colors}>
      ${run ? html`<${Run} key=${run} run=${run} frame=${frame} hasSiblings=${answer.names.length > 1} />` : html`<${Runs} frame=${frame} />`}
    <//>`;
}

function Run({ run, frame, hasSiblings }) {
  const { problem = "", at, view: named, approach } = route();
  const wanted = VIEWS.has(named) ? named : "overview";
  const parts = `about,header,categories,suite,${VIEWS.get(wanted).parts}`;
  const { answer, query, error, seen } = useFollowed("view", { run, problem, at: /^\d+$/.test(at) ? Number(at) : null, parts, view: wanted });
  useEffect(() => void (document.title = `${run} · unrut`), [run]);
  const main = useRef();
  // The link that led to another view is gone, and the keyboard should go on from there.
  useLayoutEffect(() => () => queueMicrotask(() => query && document.activeElement === document.body && main.current?.focus({ preventScroll: true })), [query?.view]);
  if (!answer) return frame(null, error, html`<main><${Empty}>${error ? html`<a href="#">Back to the start</a>` : "Reading the run…"}<//></main>`);

  const categories = new Map(answer.categories?.map((it) => [it.name, it]));
  const lostAt = error instanceof Disconnected && seen;
  const page = {
    ...answer,
    run,
    problem: query.problem,
    lostAt,
    isLive: answer.about.state === "running" && !isReport && !lostAt,
    category: (name) => categories.get(name),
    approach: categories.has(approach) ? approach : null,
    score: (value) => figure(value, answer.header.digits),
  };
  const views = [...VIEWS].filter(([, it]) => it.isOfTheRun || answer.about.attempts !== null);
  const [current, { View }] = views.find(([name]) => name === query.view) ?? views[0];
  const content = html`<${Controls} views=${views} current=${current} /><${Standing} /><main tabindex="-1" ref=${main}><${View} key=${query.problem} /></main>`;
  return html`<${Page.Provider} value=${page}>${frame(html`<${Where} hasSiblings=${hasSiblings} />`, error, content)}<//>`;
}

function useTheme() {
  const [chosen, setChosen] = useState(localStorage.getItem("theme"));
  const [system, setSystem] = useState(prefersDark.matches);
  useLayoutEffect(() => prefersDark.addEventListener("change", ({ matches }) => setSystem(matches)), []);
  const theme = chosen || (system ? "dark" : "light");
  const colors = useMemo(() => ((document.documentElement.dataset.theme = theme), themeColors()), [theme]);
  const other = theme === "dark" ? "light" : "dark";
  return [colors, () => (localStorage.setItem("theme", other), setChosen(other))];
}

render(html`<${App} />`, document.body);
