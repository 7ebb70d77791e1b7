// The cards of the graph: one for a table, and one for the tables that are left out.

const FOCUS_ROWS = 12;
const PATH_ROWS = 4;
// Without a chosen column, the cards of a lane share its rows.
const ROWS_BY_CARDS_IN_LANE = [0, 8, 4, 2];
const BUNDLE_DATASETS = 4;

// A click on the chosen column lets go of it.
function columnLink(column, view, where, ...children) {
  const isChosen = column === view.start.column;
  const attributes = {
    href: hrefOf(column === view.start ? column.table : column),
    class: classes("column", view.lit.has(column) && "lit"),
    "aria-current": isChosen && "true",
    "data-key": `${where}:${column.index}`,
  };
  return html("a", attributes, children);
}

// A card with many columns on the path shows none, so that one line stands for all of theirs.
function rowsOf(table, crowd, view) {
  const lit = table.columns.filter((column) => view.lit.has(column));
  if (table !== view.start.table && view.start.column)
    return lit.length <= (crowd > 1 ? PATH_ROWS : FOCUS_ROWS) ? lit : [];
  const limit = table === view.start.table ? FOCUS_ROWS : (ROWS_BY_CARDS_IN_LANE[crowd] ?? 0);
  if (table.columns.length <= limit + 1) return table.columns;
  const shown = new Set(distinct([view.start.column, ...lit, ...table.columns].filter(Boolean)).slice(0, limit));
  return table.columns.filter((column) => shown.has(column));
}

function rowsToggle(table, rows, view) {
  const key = `card:${table.name}`;
  const isOpen = timesOpened(key) > 0;
  const hidden = table.columns.filter((column) => !rows.includes(column));
  if (!isOpen && !hidden.length) return null;
  const lit = hidden.filter((column) => view.lit.has(column)).length;
  const closed = lit
    ? `${counted(lit, "column")} on the path`
    : counted(hidden.length, rows.length ? "more column" : "column");
  const attributes = {
    class: classes("row", lit && "on-path"),
    click: () => (isOpen ? closeAll(key) : openOnce(key)),
    "aria-expanded": `${isOpen}`,
    "data-key": key,
  };
  return html("button", attributes, isOpen ? "Show fewer" : closed);
}

function gapsRow(table, view) {
  const lieHere = (gap) => gap.subject === table.name || gap.at.includes(table);
  const sides = view.answers.filter((answer) => answer.gaps.some(lieHere));
  if (!sides.length) return null;
  const found = sides.flatMap((answer) => answer.gaps.filter(lieHere));
  const attributes = {
    class: "row gaps",
    title: distinct(found.map((gap) => gap.message)).join("\n"),
    click: () => openList(sides.at(-1).direction, { gaps: "only" }),
    "data-key": `gaps:${table.index}`,
  };
  return html("button", attributes, counted(distinct(found.map((gap) => gap.key)).length, "gap"));
}

// The project is named only where it is not that of the page's table.
function groupLabel(table, beside) {
  if (!table.holdsData) return kindLabel(table);
  return projectOf(table.group) === projectOf(beside.group) ? lastPart(table.group) : datasetLabel(table.group);
}

// Notes in `anchors` the element at which the lines of each place end.
function tableCard(table, crowd, view, anchors) {
  const rows = timesOpened(`card:${table.name}`) ? table.columns : rowsOf(table, crowd, view);
  const anchored = (place, element) => anchors.set(place, element) && element;
  const head = html(
    "a",
    { class: "head", href: hrefOf(table), title: table.name, "data-key": `graph:${table.index}` },
    html("strong", {}, dot(table), html("span", {}, worded(table.label))),
    html("small", {}, worded(groupLabel(table, view.start.table))),
  );
  const row = (column) => {
    const type = html("small", {}, column.type?.match(/^\w+/)?.[0]);
    return anchored(column, columnLink(column, view, "graph", html("span", {}, worded(column.name)), type));
  };
  return html(
    "div",
    { class: classes("card", table === view.start.table && "focus"), role: "group", "aria-label": table.name },
    anchored(table, head),
    rows.map(row),
    rowsToggle(table, rows, view),
    gapsRow(table, view),
  );
}

function bundleCard(bundle, anchors) {
  const { direction, hidden } = bundle;
  const key = `more:${direction}`;
  const button = (name, click, ...children) =>
    html("button", { class: "row", click, "data-key": `${key}:${name}` }, children);
  const nameOf = (group, [first]) => (first.process ? `actions of ${lastPart(group)}` : lastPart(group) || "Systems");
  const dataset = ([group, members]) =>
    button(
      group,
      () => openList(direction, { in: group }),
      html("span", {}, worded(nameOf(group, members))),
      html("small", {}, number(members.length)),
    );
  const largest = [...groupBy(hidden, (table) => table.group)].sort(([, a], [, b]) => b.length - a.length);
  const others = largest.length - BUNDLE_DATASETS;
  const title = `Also ${direction}stream: ${countedByKind(hidden)}`;
  anchors.set(bundle, html("div", { class: "head" }, html("strong", {}, title)));
  return html(
    "div",
    { class: "card bundle", role: "group", "aria-label": title },
    anchors.get(bundle),
    largest.slice(0, BUNDLE_DATASETS).map(dataset),
    others > 0 && button("others", () => openList(direction), counted(others, "more dataset")),
    html(
      "div",
      { class: "choices" },
      button("list", () => openList(direction), "List all"),
      button("draw", () => openOnce(key), "Draw more"),
    ),
  );
}
