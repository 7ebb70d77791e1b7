// The panel beside the graph: all that is known of the chosen column, and its path.

const CHECKS_IN_THE_PANEL = 3;

const part = (title, ...children) => html("section", {}, html("h3", {}, title), children);

const tagChip = (tag) => chip(`policy tag ${tag.split("/").at(-1)}`, "warn", tag);

function nestedItem(field, view) {
  const attributes = {
    href: hrefOf(field === view.start ? field.column : field),
    "aria-current": field === view.start && "true",
    "data-key": `field:${field.index}`,
  };
  const link = html("a", attributes, html("span", {}, worded(field.name)), html("small", {}, field.type));
  link.style.setProperty("--depth", field.path.length - 1);
  return html("li", {}, link);
}

function checkItem(check) {
  return html(
    "li",
    {},
    html("strong", {}, worded(check.name)),
    check.disabled && chip("disabled", "warn"),
    html("p", { title: check.description }, check.description),
    html("small", {}, phrase([check.environment, check.file, check.lastRun && `last run ${moment(check.lastRun)}`])),
  );
}

const checkList = (some, key = "checks", first = 20) =>
  html("ul", { class: "checks" }, paged(key, some, checkItem, first));

function propertyList(properties) {
  const entry = ([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, linkIfWeb(value)));
  return html("dl", { class: "properties" }, Object.entries(properties).map(entry));
}

function columnFacts(view) {
  const { start } = view;
  const { column } = start;
  const tested = moveAt(start, "down").checks;
  const nested = paged("nested", column.nested, (field) => nestedItem(field, view), 500, 2000);
  return [
    html(
      "p",
      { class: "marks" },
      html("code", { class: "type" }, start.type ?? "type not known"),
      column.inferred && chip("inferred from SQL", "", "BigQuery has not confirmed this column or its type."),
      column.missing && chip("no longer in the table", "bad"),
      start.tags?.map(tagChip),
    ),
    start.description && html("p", { class: "description" }, start.description),
    column.formula && part(start === column ? "Formula" : `Formula of ${column.name}`, formulaBlock(column.formula)),
    column.nested.length > 0 && part("Nested fields", html("ul", { class: "nested" }, nested)),
    start.onlyDocumented && part("Documented fields that no type or SQL names", propertyList(start.onlyDocumented)),
    tested.length > 0 && part("Quality checks", checkList(tested, "tested", CHECKS_IN_THE_PANEL)),
    column.properties && part("Properties", propertyList(column.properties)),
  ];
}

function drawPanel(panel, view) {
  const { start } = view;
  const scrolled = panel.querySelector(".nested")?.scrollTop;
  const close = html("a", { class: "close", href: hrefOf(start.table), "aria-label": "Close the panel" }, "×");
  const title = html("h2", {}, worded(start.field || start.label));
  redraw(
    panel,
    html("header", {}, close, html("small", {}, worded(start.column ? start.table.label : start.group)), title),
    start.column && columnFacts(view),
    pathSection(view),
  );
  const list = panel.querySelector(".nested");
  if (!list) return;
  list.scrollTop = scrolled ?? 0;
  revealIn(list);
}
