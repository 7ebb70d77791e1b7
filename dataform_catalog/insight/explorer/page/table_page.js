// The page of a table, an operation or a notebook.

const RUN_TONES = new Map([
  ["SUCCEEDED", "good"],
  ["FAILED", "bad"],
]);

function tableHeader(table, missingColumn) {
  const stored = table.properties ?? {};
  const state = stored.dataformLastRunState;
  const lastRun = state && `Last run ${state.toLowerCase()} ${moment(stored.dataformLastRunTime) ?? ""}`;
  return [
    html("a", { class: "group", href: hrefOfDataset(table.group) }, worded(table.group)),
    html(
      "div",
      { class: "title" },
      html("h1", {}, worded(table.label)),
      html("span", { class: "chip" }, dot(table), kindLabel(table)),
      stored.dataformTags?.split(", ").map((tag) => chip(`#${tag}`)),
      stored.dataformDisabled && chip("disabled", "warn"),
      table.columns.some((column) => column.inferred) && chip("columns inferred from SQL"),
      lastRun && chip(lastRun, RUN_TONES.get(state)),
      stored.dataformFilePath && html("code", {}, worded(stored.dataformFilePath)),
    ),
    table.description && html("p", { class: "description" }, table.description),
    stored.dataformLastRunFailure && notice("bad", stored.dataformLastRunFailure),
    missingColumn && html("p", { class: "notice", role: "alert" }, `This table has no column ${missingColumn}.`),
    gapsOf(table.name).map((gap) => gapNotice(gap, table)),
    causeNotice(table),
  ];
}

function tableDetails(table, view) {
  const box = (content, name) => html("div", { class: classes("box", name) }, content);
  return [
    table.holdsData && section("Columns", table.columns.length, box(columnList(view), "columns")),
    table.checks.length > 0 && section("Quality checks", table.checks.length, box(checkList(table.checks))),
    table.properties && section("Properties", 0, box(propertyList(table.properties))),
  ];
}

// What the address asks about, both answers, and the columns that they reach.
function viewOf(table) {
  const asked = address().get("column");
  const chosen = asked && placesIn(table).find((place) => place.field.toLowerCase() === asked.toLowerCase());
  const start = chosen || table;
  const valuesOnly = Boolean(chosen) && address().has("values");
  const answers = DIRECTIONS.map((direction) => answerFor(start, direction, valuesOnly));
  const reached = answers.flatMap((answer) => [...answer.columns, ...answer.shards.map((shard) => shard.column)]);
  const lit = new Set(chosen ? [chosen.column, ...reached] : []);
  return { start, answers, lit, missingColumn: !chosen && asked };
}

// Returns the page's elements, and a function that brings them up to date with the address.
function tablePage(table) {
  const header = html("header");
  const lineage = table.kind !== "REPOSITORY" && lineageBox();
  const panel = html("aside", { class: "panel", "aria-label": "Details" });
  const details = html("div");
  let start = null;

  function update() {
    const view = viewOf(table);
    const [isFirst, isOther, hadPanel] = [!start, view.start !== start, !panel.hidden];
    const wasInPanel = panel.contains(document.activeElement);
    start = view.start;
    panel.hidden = !start.column && !address().has("list");
    redraw(header, tableHeader(table, view.missingColumn));
    if (panel.hidden) redraw(panel);
    else drawPanel(panel, view);
    redraw(details, tableDetails(table, view));
    if (lineage) lineage.draw(view);
    if (lineage && (isOther || hadPanel === panel.hidden)) lineage.centre();
    if (isOther && !isFirst && start.column && !wasInPanel) {
      panel.scrollTop = 0;
      lineage.element.scrollIntoView({ block: "nearest" });
    }
    return phrase([start.field, table.label]);
  }

  return { subject: table, elements: [header, lineage.element, panel, details], update };
}
