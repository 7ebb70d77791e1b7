// The list of a table's columns.

// What happens to a column directly, so that one that only filters does not look unused.
function usesOf(column) {
  const [up, down] = DIRECTIONS.map((direction) => moveAt(column, direction));
  const [flows, reads] = [true, false].map((isFlow) => down.steps.filter((step) => step.leadsOn === isFlow));
  const count = (some, end) => distinct(some.map((step) => step[end].column ?? step[end])).length;
  const words = (verb, total, noun) => total > 0 && html("span", {}, `${verb} ${counted(total, noun)}`);
  return [
    words(
      "from",
      count(
        up.steps.filter((step) => step.source.column),
        "source",
      ),
      "column",
    ),
    words("feeds", count(flows, "target"), "column"),
    words(
      "filters",
      count(
        reads.filter((step) => step.how === "FILTER"),
        "target",
      ),
      "table",
    ),
    words(
      "read by",
      count(
        reads.filter((step) => step.how !== "FILTER"),
        "target",
      ),
      "action",
    ),
    !down.steps.length && down.gaps.length > 0 && html("span", { class: "unsure" }, "use not known"),
  ];
}

function columnRow(column, view) {
  const tested = column.table.checks.filter(
    (check) => !check.disabled && check.columns[column.table.name].includes(column.name.toLowerCase()),
  );
  return html(
    "tr",
    { class: column === view.start.column && "chosen" },
    html("th", { scope: "row" }, columnLink(column, view, "list", worded(column.name))),
    html("td", { class: "type" }, column.type),
    html(
      "td",
      { class: "text" },
      column.description && html("span", {}, column.description),
      column.nested.length > 0 && chip(counted(column.nested.length, "nested field")),
      distinct([column, ...column.nested].flatMap((place) => place.tags ?? [])).map(tagChip),
      tested.length > 0 && chip(counted(tested.length, "check"), "good"),
      column.missing && chip("no longer in the table", "bad"),
    ),
    html("td", { class: "uses" }, usesOf(column)),
  );
}

function columnList(view) {
  const { columns } = view.start.table;
  if (!columns.length) return html("p", { class: "empty" }, "The catalog has no columns for this table.");
  const head = ["Name", "Type", "Description", "Use"].map((name) => html("th", { scope: "col" }, name));
  const inferred = columns.filter((column) => column.inferred).length;
  const which =
    inferred === columns.length
      ? "These columns are"
      : `${number(inferred)} of these columns ${inferred > 1 ? "are" : "is"}`;
  return [
    inferred > 0 &&
      html(
        "p",
        { class: "empty" },
        `${which} inferred from SQL. BigQuery has not confirmed them, and the table may have others.`,
      ),
    html(
      "table",
      { class: !columns.some((column) => column.type) && "untyped" },
      html("thead", {}, html("tr", {}, head)),
      html(
        "tbody",
        {},
        columns.map((column) => columnRow(column, view)),
      ),
    ),
  ];
}
