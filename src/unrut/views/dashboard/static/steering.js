// What the forms that change a live run have in common.

import { useRef, useState } from "preact/hooks";

import { ask, isReport, useAnswer } from "./source.js";
import { html, Said, usePage } from "./ui.js";

// Only what has been typed is kept here and sent, so a change from elsewhere to the rest is shown, and never undone.
// `preview` is the route that says what would follow, and `parameter` the name under which it takes the edits.
export function useEdits(preview, parameter) {
  const { run, problem, version } = usePage();
  const [edits, setEdits] = useState(new Map());
  const query = edits.size ? { run, problem, [parameter]: JSON.stringify(Object.fromEntries(edits)) } : null;
  const { answer, error, isStale } = useAnswer(preview, query, version);
  const field = (name, label, value) => html`
    <input inputmode="decimal" size="7" aria-label=${label} disabled=${isReport} value=${edits.get(name) ?? value}
      onInput=${({ target }) => setEdits(new Map(edits).set(name, target.value))} />`;
  return { field, query, answer, error, isSound: !query || Boolean(answer && !isStale), discard: () => setEdits(new Map()) };
}

// `send` posts a command, and `status` is the line that tells what became of it.
export function useCommand() {
  const page = usePage();
  const [{ isBusy, said = "", hasFailed }, setState] = useState({});
  const line = useRef();
  async function send(what, query, done) {
    line.current.focus({ preventScroll: true }); // The button that was pressed is about to go.
    setState({ isBusy: true, said: "Sending…" });
    const error = await ask(what, query, "POST").then(() => null, (failure) => failure);
    setState({ said: error?.message ?? done, hasFailed: Boolean(error) });
    return !error;
  }
  const status = html`
    <span class=${hasFailed ? "advice" : "faint"} role="status" tabindex="-1" ref=${line}><${Said} text=${page.isLive ? said : whyNotLive(page)} /></span>`;
  return { send, status, isIdle: page.isLive && !isBusy };
}

export const Effects = ({ error, effects = [] }) => html`
  <div class="effects" aria-live="polite">
    ${error ? html`<p class="advice"><${Said} text=${error.message} /></p>` : effects.map((it) => html`<p>${it}</p>`)}
  </div>`;

function whyNotLive({ about }) {
  if (about.state !== "running") return "The run is not live. To go on with changes, use `unrut resume --set`.";
  return isReport ? "A report cannot change a run. Open it with `unrut watch`." : "The server does not answer.";
}
