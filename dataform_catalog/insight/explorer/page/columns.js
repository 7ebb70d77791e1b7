// The list of a table's columns.

// What happens to a column directly, so that one that only filters does not look unused.
function usesOf(column) {
  const [up, down] = DIRECTIONS.map((direction) => moveAt(column, direction));
  const reads = down.steps.filter((step) => !step.leadsOn);
  const sources = (some) => some.map((step) => step.source.column).filter(Boolean);
  const targets = (some) => some.map((step) => step.target.column ?? step.target);
  const use = (verb, ends, noun) =>
    ends.length > 0 && html("span", {}, `${verb} ${counted(distinct(ends).length, noun)}`);
  return [
    use("from", sources(up.steps), "column"),
    use("feeds", targets(down.steps.filter((step) => step.leadsOn)), "column"),
    use("filters", targets(reads.filter((step) => step.manner === "FILTER")), "table"),
    use("read by", targets(reads.filter((step) => step.manner !== "FILTER")), "action"),
    down.gaps.length > 0 && html("span", { class: "unsure" }, down.steps.length ? "perhaps more" : "use not known"),
  ];
}

function columnRow(column, view, marksInferred) {
  // A check that names no column is the table's.
  const tested = moveAt(column, "down").checks.filter((check) => check.columns[column.table.name].length);
  const chips = [
    column.nested.length > 0 && chip(counted(column.nested.length, "nested field")),
    distinct([column, ...column.nested].flatMap((place) => place.tags ?? [])).map(tagChip),
    tested.length > 0 && chip(counted(tested.length, "check")),
    marksInferred && column.inferred && chip("inferred"),
    column.missing && chip("no longer in the table", "bad"),
  ];
  return html(
    "tr",
    { class: column === view.start.column && "chosen" },
    html("th", { scope: "row" }, columnLink(column, view, "list", worded(column.name))),
    html("td", { class: "type" }, column.type),
    html("td", { class: "text" }, column.description && html("span", {}, column.description), chips),
    html("td", { class: "uses" }, usesOf(column)),
  );
}

function columnList(view) {
  const { columns } = view.start.table;
  const note = (text) => html("p", { class: "empty" }, text);
  if (!columns.length) return note("The catalog has no columns for this table.");
  const inferred = columns.filter((column) => column.inferred).length;
  const areAllInferred = inferred === columns.length;
  const which = areAllInferred ? "These columns" : "The marked columns";
  const caution = "BigQuery has not confirmed them, and the table may have others.";
  const head = ["Name", "Type", "Description", "Use"].map((name) => html("th", { scope: "col" }, name));
  const rows = columns.map((column) => columnRow(column, view, !areAllInferred));
  return [
    inferred > 0 && note(`${which} are inferred from SQL. ${caution}`),
    html(
      "table",
      { class: !columns.some((column) => column.type) && "untyped" },
      html("thead", {}, html("tr", {}, head)),
      html("tbody", {}, rows),
    ),
  ];
}
