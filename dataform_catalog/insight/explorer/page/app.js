// The sidebar, the keyboard, and the address: #table=project.dataset.table&column=name.

const RESULTS_PER_PAGE = 200;
const ALL_OPEN_UP_TO = 60;
const [main, input, found, results] = ["main", "search", "found", "results"].map((id) => document.getElementById(id));
const datasets = [...groupBy([...tables].sort((a, b) => b.holdsData - a.holdsData), (table) => table.group)];
const openDatasets = new Set(tables.length <= ALL_OPEN_UP_TO ? tables.map((table) => table.group) : []);
let page = null;
let resultLimit = RESULTS_PER_PAGE;

function resultLink(node, withPlace) {
  const place = isColumn(node) ? node.table.name : node.group;
  return html(
    "a",
    { href: hrefOf(node), title: node.name, "data-key": node.key, "aria-current": node === page?.table && "page" },
    isColumn(node) ? html("span", { class: "dot field" }) : dot(node),
    html("span", {}, node.label ?? node.name, withPlace && html("small", {}, dotted(place))),
  );
}

function datasetItems([group, members]) {
  const isOpen = openDatasets.has(group);
  const toggle = () => {
    if (!openDatasets.delete(group)) openDatasets.add(group);
    showResults();
  };
  const attributes = { class: "dataset", click: toggle, "aria-expanded": `${isOpen}`, "data-key": `in:${group}` };
  const heading = () =>
    html("button", attributes, html("span", {}, dotted(group || "Systems")), html("small", {}, number(members.length)));
  return [heading, ...(isOpen ? members : []).map((table) => () => resultLink(table, false))];
}

// Items are functions, since only the first few of thousands are built.
function showResults() {
  const query = input.value.trim();
  const items = query ? search(query).map((node) => () => resultLink(node, true)) : datasets.flatMap(datasetItems);
  const shown = items.slice(0, resultLimit).map((build) => build());
  const showMore = () => {
    resultLimit += RESULTS_PER_PAGE;
    showResults();
    results.children[shown.length].focus();
  };
  const rest = items.length - shown.length;
  found.textContent = query && counted(items.length, "result");
  redraw(results, shown, rest > 0 && html("button", { class: "rest", click: showMore }, `${number(rest)} more`));
  makeTabStop(results.querySelector(":focus") ?? results.querySelector("[aria-current]") ?? results.firstChild);
}

// The list is one tab stop, and the arrow keys move inside it.
function makeTabStop(chosen) {
  for (const item of results.children) item.tabIndex = item === chosen ? 0 : -1;
}

function searchFor(query) {
  input.value = query;
  resultLimit = RESULTS_PER_PAGE;
  showResults();
  results.scrollTop = 0;
  input.focus();
}

function route() {
  const address = new URLSearchParams(location.hash.slice(1));
  const table = tablesByName.get(address.get("table"));
  const name = address.get("column")?.toLowerCase();
  const column = table?.columns.find((one) => one.name.toLowerCase() === name);
  const hadFocus = main.contains(document.activeElement);
  const wasInGraph = document.activeElement.closest(".canvas");
  if (!table || table !== page?.table) {
    page = table ? tablePage(table) : null;
    redraw(main, page ? page.elements : overviewPage(address.get("table"), searchFor));
    main.scrollTop = 0;
    if (table) openDatasets.add(table.group);
    showResults();
    results.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  }
  document.title = [column?.name, table?.label, "Dataform catalog"].filter(Boolean).join(" · ");
  const lit = page?.light(column, !column && address.get("column"));
  if (hadFocus && !main.contains(document.activeElement)) {
    ((wasInGraph && main.querySelector(".canvas [tabindex='0']")) || main).focus({ preventScroll: true });
  }
  lit?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function moveInResults(event) {
  const stops = [input, ...results.querySelectorAll("a, button")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    event.preventDefault();
    stops[stops.indexOf(event.target) + step]?.focus();
  } else if (event.key === "Enter" && event.target === input && stops[1]?.href) {
    stops[1].click();
    main.focus();
  }
}

function onShortcut(event) {
  if (event.key === "/" && event.target !== input && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    input.focus();
    input.select();
  } else if (event.key === "Escape" && event.target.closest("aside")) {
    searchFor("");
  } else if (event.key === "Escape" && page) {
    location.hash = hrefOf(page.table);
  }
}

input.addEventListener("input", () => searchFor(input.value));
input.addEventListener("keydown", moveInResults);
results.addEventListener("keydown", moveInResults);
results.addEventListener("focusin", (event) => makeTabStop(event.target));
document.getElementById("skip").addEventListener("click", () => main.focus());
document.addEventListener("keydown", onShortcut);
window.addEventListener("hashchange", route);
route();
