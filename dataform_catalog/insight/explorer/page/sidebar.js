// The search box, and under it the results or the list of all tables.

const RESULTS_PER_PAGE = 200;
const ALL_OPEN_UP_TO = 60;
const [input, found, results, browse] = ["search", "found", "results", "browse"].map((id) =>
  document.getElementById(id),
);
const openDatasets = new Set(tables.length <= ALL_OPEN_UP_TO ? datasets.keys() : []);
let resultLimit = RESULTS_PER_PAGE;

function resultLink(place, words) {
  const isCurrent = !place.column && place.name === address().get("table");
  const within = phrase([datasetLabel(place.table.group), place.column && place.table.label], ".");
  const excerpt = words.length > 0 && excerptOf(place, words);
  return html(
    "a",
    { href: hrefOf(place), title: place.fullName, "data-key": place.index, "aria-current": isCurrent && "page" },
    place.column ? html("span", { class: "dot field" }) : dot(place),
    html(
      "span",
      {},
      marked(place.field || place.label, words),
      words.length > 0 && html("small", {}, marked(within, words)),
      excerpt && html("q", {}, marked(excerpt, words)),
    ),
  );
}

function datasetButton(group) {
  function toggle() {
    if (!openDatasets.delete(group)) openDatasets.add(group);
    showResults();
  }
  const isOpen = openDatasets.has(group);
  const attributes = { class: "dataset", click: toggle, "aria-expanded": `${isOpen}`, "data-key": `in:${group}` };
  const count = html("small", {}, number(datasets.get(group).length));
  return html("button", attributes, html("span", {}, worded(datasetLabel(group))), count);
}

// The name of each dataset, and after an open one its tables.
const outline = () => [...datasets].flatMap(([group, members]) => [group, ...(openDatasets.has(group) ? members : [])]);

function showResults() {
  const words = wordsOf(input.value);
  const items = words.length ? search(words) : outline();
  const build = (item) => (datasets.has(item) ? datasetButton(item) : resultLink(item, words));
  const shown = items.slice(0, resultLimit).map(build);
  function showMore() {
    resultLimit += RESULTS_PER_PAGE;
    showResults();
    results.children[shown.length].focus();
  }
  const rest = items.length - shown.length;
  const columns = items.filter((item) => item.column).length;
  found.textContent = words.length ? `${counted(items.length - columns, "table")}, ${counted(columns, "column")}` : "";
  redraw(results, shown, rest > 0 && html("button", { class: "rest", click: showMore }, `${number(rest)} more`));
  makeTabStop(results.querySelector(":focus") ?? results.querySelector("[aria-current]") ?? results.firstChild);
}

function showInSidebar(table) {
  if (table) openDatasets.add(table.group);
  if (table && !input.value) resultLimit = outline().indexOf(table) + RESULTS_PER_PAGE;
  showResults();
  revealIn(results);
}

// The list is one tab stop, and the arrow keys move inside it.
function makeTabStop(chosen) {
  for (const item of results.children) item.tabIndex = item === chosen ? 0 : -1;
}

// On a narrow screen the list is folded away until it is asked for.
const unfoldList = (isOpen) => browse.setAttribute("aria-expanded", `${isOpen}`);

function searchFor(query) {
  input.value = query;
  resultLimit = RESULTS_PER_PAGE;
  unfoldList(Boolean(query));
  showResults();
  results.scrollTop = 0;
  input.focus();
}

function moveInResults(event) {
  const stops = [input, ...results.children];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    event.preventDefault();
    stops[stops.indexOf(event.target) + step]?.focus();
  } else if (event.key === "Enter" && event.target === input && stops[1]?.href) {
    stops[1].click();
    document.querySelector("main").focus({ preventScroll: true });
  }
}

input.addEventListener("input", () => searchFor(input.value));
input.addEventListener("keydown", moveInResults);
results.addEventListener("keydown", moveInResults);
results.addEventListener("focusin", (event) => makeTabStop(event.target));
results.addEventListener("click", (event) => event.target.closest("a") && unfoldList(false));
browse.addEventListener("click", () => unfoldList(browse.getAttribute("aria-expanded") !== "true"));
