const PAGE = 20;
const byId = (id) => document.getElementById(id);
const trials = JSON.parse(byId("written").textContent);
const rows = trials.flatMap((trial, index) =>
  trial.rows.map(([prompt, aim, before, beforeVerdict, after, verdict]) => (
    { index, prompt, aim, before, beforeVerdict, after, verdict }
  )));
let limit = PAGE;

// Strings are appended as text nodes, so nothing that a model wrote is read as HTML.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function side(name, text, verdict) {
  const label = element("small", verdict === "target" ? "hit" : "", `${name}: ${verdict}`);
  return element("div", "", label, element("p", "", text));
}

function matches(row) {
  const trial = byId("trial").value, verdict = byId("verdict").value;
  const words = byId("words").value.toLowerCase();
  return (trial === "" || row.index === Number(trial))
    && (verdict === "" || (verdict === "changed" ? row.verdict !== row.beforeVerdict : row.verdict === verdict))
    && [row.prompt, row.before, row.after].some((text) => text.toLowerCase().includes(words));
}

function draw() {
  const found = rows.filter(matches);
  byId("texts").replaceChildren(...found.slice(0, limit).map((row) => element("article", "generation",
    element("div", "",
      element("small", "", trials[row.index].name), element("p", "", row.prompt), element("small", "", `Target: ${row.aim}`)),
    side("Unsteered", row.before, row.beforeVerdict),
    side("Steered", row.after, row.verdict))));
  const absent = trials.reduce((sum, trial) => sum + trial.total, 0) - rows.length;
  byId("count").textContent = `${found.length} of ${rows.length} match. `
    + `generations.jsonl also has ${absent ? `${absent} more items, ` : ""}the controls and any curves.`;
  byId("more").hidden = found.length <= limit;
}

trials.forEach((trial, index) => byId("trial").add(new Option(trial.name, index)));
new Set(rows.map((row) => row.verdict)).forEach((verdict) => byId("verdict").add(new Option(verdict)));
byId("filters").addEventListener("input", () => { limit = PAGE; draw(); });
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("more").addEventListener("click", () => { limit += 5 * PAGE; draw(); });
draw();
