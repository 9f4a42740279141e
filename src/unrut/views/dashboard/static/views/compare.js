// Any two attempts, as a diff.

import { useRef, useState } from "preact/hooks";

import { Chip } from "../approaches.js";
import { Changes, useCode } from "../code.js";
import { route } from "../route.js";
import { Card, Empty, html, IdField, Outcome, usePage } from "../ui.js";

export function Compare() {
  const { portfolio } = usePage();
  const [isSplit, setSplit] = useState(innerWidth > 1000);
  const first = useRef({}).current; // A new best must not take the place of what is being read.
  if (!first.a) Object.assign(first, { a: portfolio[1]?.id, b: portfolio[0]?.id });
  const { a = first.a, b = first.b } = route();
  return html`
    <${Card} title="Compare" hint="What changes from the first attempt to the second.">
      <div class="row">
        <${Side} name="a" label="From attempt" id=${a} /><${Side} name="b" label="To attempt" id=${b} />
        <label><input type="checkbox" checked=${isSplit} onChange=${({ target }) => setSplit(target.checked)} /> Side by side</label>
      </div>
      ${a && b ? html`<${Changes} from=${a} to=${b} layout=${isSplit ? "split" : "unified"} />` : html`<${Empty}>Type the ids of two attempts.<//>`}
    <//>`;
}

function Side({ name, label, id }) {
  const { answer } = useCode(id);
  return html`
    <div class="row side">
      <${IdField} name=${name} label=${label} id=${id} />
      ${answer && html`<b><${Outcome} ...${answer} /></b>${answer.category && html`<${Chip} name=${answer.category} />`}`}
    </div>`;
}
