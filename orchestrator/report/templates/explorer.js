// Lists one run's errors, or its disagreements with another. Users' text only ever becomes text nodes.
const PAGE_SIZE = 12;
const form = document.getElementById("filters");
const bytes = Uint8Array.from(atob(document.getElementById("packed").textContent), character => character.charCodeAt(0));
const { groups, thumbnails } = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
const findGroup = id => groups.find(group => id in group.runs);
let visibleCount = PAGE_SIZE;

const RUN_ERRORS = "its errors";
const FILTERS = {
  [RUN_ERRORS]: runError => runError,
  "all disagreements": (runError, againstError) => JSON.stringify(runError?.spans) !== JSON.stringify(againstError?.spans),
  "fixed: only it is right": (runError, againstError) => !runError && againstError,
  "broken: only it is wrong": (runError, againstError) => runError && !againstError,
  "both wrong": (runError, againstError) => runError && againstError,
};

function createElement(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function createTable(headings, rows) {
  const createRow = (tag, values) => createElement("tr", "", ...values.map((value, index) => createElement(tag, index ? "number" : "", value)));
  return createElement("table", "", createElement("thead", "", createRow("th", headings)), createElement("tbody", "", ...rows.map(row => createRow("td", row))));
}

function renderMatrices(group, run) {
  const confusion = createTable(["gold ↓ predicted →", ...group.classes], run.confusion.map((row, index) => [group.classes[index], ...row]));
  const scores = run.scores.map(([name, precision, recall, f1, gold]) => [name, ...[precision, recall, f1].map(value => value.toFixed(1)), gold]);
  return [createElement("h4", "", run.title), createElement("div", "beside", confusion, createTable(["class", "P", "R", "F1", "gold aspects"], scores))];
}

function renderAspects(name, terms, markCorrectness) {
  const spans = terms.map(([text, polarity, isGold]) => {
    const label = polarity ? `${text} (${polarity}) ` : `${text} `;
    return markCorrectness ? createElement("span", isGold ? "right" : "wrong", isGold ? "✓ " : "✗ ", label) : label;
  });
  return createElement("p", "", createElement("b", "", name), ": ", ...(spans.length ? spans : ["none"]));
}

function renderPost(group, { post, runError, againstError }, isComparison) {
  const image = runError?.image || post.image;
  const source = thumbnails[group.corpus][image];
  const thumbnail = source ? Object.assign(new Image(), { src: source, alt: "The post's image" }) : createElement("p", "note", image ? `Image ${image}` : "No image");
  const label = !isComparison ? runError.kinds.join(", ") : runError && againstError ? "both wrong" : runError ? "broken" : "fixed";
  const renderPrediction = (name, error) =>
    renderAspects(isComparison && error ? `${name} (${error.kinds.join(", ")})` : name, error?.terms ?? post.gold, true);
  const predictions = [renderPrediction("Run", runError)];
  if (isComparison) predictions.push(renderPrediction("Against", againstError));
  return createElement("div", "post", createElement("p", "label", label), thumbnail, createElement("p", "", post.text), renderAspects("Gold", post.gold, false), ...predictions);
}

// Print hides the form, so this text states its values.
function describeFilters() {
  const fields = [form.run, form.against, form.show, form.kind, form.words].filter(field => field.value);
  return fields.map(field => `${field.labels[0].firstChild.data.trim()}: ${field.selectedOptions?.[0].text ?? field.value}.`).join(" ");
}

function render() {
  const group = findGroup(form.run.value);
  const run = group.runs[form.run.value];
  const against = group.runs[form.against.value];
  const query = form.words.value.toLowerCase();
  const kind = form.kind.value;
  const hasKind = error => error?.kinds.includes(kind);
  const indexErrorsByPost = selectedRun => new Map(selectedRun?.wrong.map(index => [group.errors[index].post, group.errors[index]]));
  const [runErrors, againstErrors] = [run, against].map(indexErrorsByPost);
  const matches = group.posts
    .map((post, index) => ({ post, runError: runErrors.get(index), againstError: againstErrors.get(index) }))
    .filter(({ runError, againstError }) => FILTERS[form.show.value](runError, againstError))
    .filter(({ runError, againstError }) => !kind || hasKind(runError) || (form.show.value !== RUN_ERRORS && hasKind(againstError)))
    .filter(({ post }) => post.text.toLowerCase().includes(query));
  document.getElementById("matrices").replaceChildren(...[run, against].filter(Boolean).flatMap(selectedRun => renderMatrices(group, selectedRun)));
  document.getElementById("active-filters").textContent = describeFilters();
  document.getElementById("found").textContent = `${matches.length} of ${group.posts.length} test posts`;
  document.getElementById("truncation").textContent = matches.length > visibleCount ? `. Only the first ${visibleCount} are listed.` : "";
  document.getElementById("listed").replaceChildren(...matches.slice(0, visibleCount).map(match => renderPost(group, match, Boolean(against))));
  document.getElementById("more").hidden = matches.length <= visibleCount;
}

const createOptions = runs => Object.entries(runs).map(([id, run]) => new Option(run.title, id)).sort((a, b) => a.text.localeCompare(b.text));

function selectRuns(run, against) {
  const { [run]: _, ...others } = findGroup(run).runs;
  form.run.value = run;
  form.against.replaceChildren(new Option("no other run", ""), ...createOptions(others));
  form.against.value = against in others ? against : "";
  form.show.replaceChildren(...Object.keys(FILTERS).slice(0, form.against.value ? undefined : 1).map(name => new Option(name)));
  form.show.selectedIndex = form.against.value ? 1 : 0;
  render();
}

form.run.append(...groups.flatMap(group => createOptions(group.runs)));
form.onsubmit = event => event.preventDefault();
form.oninput = event => {
  visibleCount = PAGE_SIZE;
  if ([form.run, form.against].includes(event.target)) selectRuns(form.run.value, form.against.value);
  else render();
};
document.getElementById("more").onclick = () => {
  visibleCount += 4 * PAGE_SIZE;
  render();
};
for (const link of document.querySelectorAll("[data-run]")) {
  link.onclick = () => {
    form.reset();
    visibleCount = PAGE_SIZE;
    selectRuns(link.dataset.run, link.dataset.against);
  };
}
selectRuns(form.run.value, "");
