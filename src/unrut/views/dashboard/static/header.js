// The top of a run's page: which run this is, the way through it, and how it stands.

import { Chip, select } from "./approaches.js";
import { clock, count, percent, whole } from "./figures.js";
import { go, link, route } from "./route.js";
import { isReport, written } from "./source.js";
import { Badge, html, Opener, Said, usePage } from "./ui.js";

const CRASHED = "Its driver is gone. All that it recorded is kept: go on with `unrut resume`.";
const REMEDIES = { restart: "restart", reassign: "reassignment", replan: "new plan" };

export const fateOf = (isOpen, isSolved) => (isSolved ? "solved" : isOpen ? "open" : "not solved");

export const toProblem = (problem) => ({ problem, at: null, attempt: null, a: null, b: null, approach: null, decision: null });

export function Where({ hasSiblings }) {
  const { run, about, header, lostAt } = usePage();
  const asOf = about.state === "running" && (isReport ? written : lostAt);
  const option = ([name, ...fate]) => html`<option key=${name} value=${name}>${name} (${fateOf(...fate)})</option>`;
  return html`
    ${hasSiblings && html`<a href="#">All runs</a>`}
    <b>${run}</b>
    ${asOf ? html`<${Badge} word="past">was running on ${clock(asOf)}<//>` : html`<${Badge} word=${about.state} />`}
    <span class="faint">${about.model} · ran for ${header.time}</span>
    ${about.is_suite && html`
      <select aria-label="Problem" value=${about.problem ?? ""} onChange=${({ target }) => go(toProblem(target.value))}>
        <option value="">The whole suite</option>${about.problems.map(option)}
      </select>`}`;
}

export function Controls({ views, current }) {
  const { about, header } = usePage();
  const tab = ([name, { title }]) => html`<a key=${name} href=${link({ view: name })} aria-current=${name === current ? "page" : null}>${title}</a>`;
  const slide = ({ target }) => go({ at: target.value === target.max ? null : target.value }, { replace: true });
  return html`
    <div class="controls">
      <nav aria-label="Views">${views.map(tab)}</nav>
      ${about.attempts !== null && html`
        <label class="slider">
          <span id="when">${header.is_present ? `${header.at > 1 ? "All " : ""}${count(header.at, "attempt")}` : `After attempt ${whole(header.at)} of ${whole(about.attempts)}`}</span>
          <input type="range" min="0" max=${about.attempts} value=${route().at ?? about.attempts} disabled=${!about.attempts} aria-label="Attempts shown" onInput=${slide} />
        </label>`}
    </div>`;
}

export function Standing() {
  const { about, header, approach, category } = usePage();
  const { waits, verdict, remedy, reason, is_present: isPresent } = header;
  const asides = [
    ...(waits.length ? [...waits.slice(1), verdict] : []),
    isPresent && about.state === "crashed" ? CRASHED : reason,
    remedy && !reason && `Last remedy: a ${REMEDIES[remedy.kind]}, after attempt ${whole(remedy.after)}.`,
  ];
  return html`
    <header id="standing" class="card ${header.tone}">
      <h1>${waits[0] ?? verdict}</h1>
      <p class="faint aside"><${Said} text=${asides.filter(Boolean).join(" ")} /></p>
      <dl class="figures">
        ${about.attempts !== null && html`<${SearchFigures} />`}
        <${Figure} name="Budget spent" value=${percent(header.budget)}>${header.spend}${header.under_way > 0 && `, and ${whole(header.under_way)} under way`}<//>
      </dl>
      ${approach && html`
        <p class="row">
          Highlighted: <${Chip} name=${approach} /><span class="faint">${category(approach).description}</span>
          <button onClick=${() => select(null)}>Clear</button>
        </p>`}
    </header>`;
}

function SearchFigures() {
  const { about, header: { best, start, reading, threshold }, score } = usePage();
  const [low, high] = [reading?.concentration_low, reading?.concentration_high];
  const range = low < high && `could be ${low.toFixed(2)} to ${high.toFixed(2)}`;
  const facts = best && [
    `, ${about.direction === "maximize" ? "higher" : "lower"} is better`,
    best.interval && `; 99% interval ${best.interval.map(score).join(" to ")}`,
    start !== null && start !== best.score && `; the start had ${score(start)}`,
  ];
  return html`
    <${Figure} name=${best?.judged ? "Best score (judged)" : "Best score"} value=${score(best?.score)}>
      ${best ? html`<${Opener} id=${best.id} />${facts}` : "no valid attempt"}
    <//>
    ${best?.gap && html`<${Figure} name="On the holdout" value=${score(best.holdout)}>${best.gap}<//>`}
    <${Figure} name="Effective approaches" value=${reading?.effective_approaches.toFixed(1) ?? "–"}>
      ${reading ? `counted by their shares among ${count(reading.n, "lineage")}, after attempt ${whole(reading.after)}` : "no reading"}
    <//>
    <${Figure} name="Concentration" value=${reading?.concentration?.toFixed(2) ?? "–"} aside=${range}>
      the chance that two lineages share an approach; high is above ${threshold.toFixed(2)}
    <//>`;
}

const Figure = ({ name, value, aside, children }) => html`<div><dt>${name}</dt><dd><b>${value}</b> <span class="faint">${aside}</span><small>${children}</small></dd></div>`;
