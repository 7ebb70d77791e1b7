// The overview, and the page of a dataset.

const TILES = 12;
const DATASETS = 60;

function tile(table, note) {
  const title = html("strong", {}, dot(table), html("span", {}, worded(table.label)));
  const dataset = html("small", {}, worded(datasetLabel(table.group)));
  const paragraphs = [note].flat().map((text) => html("p", {}, text));
  return html("a", { class: "tile", href: hrefOf(table) }, title, dataset, paragraphs);
}

function tiles(key, some, noteOf, first = TILES) {
  const build = (table) => tile(table, noteOf(table));
  return html("div", { class: "tiles" }, paged(key, some, build, first));
}

const degree = (table, direction) => neighbours(table, direction).filter((other) => other !== table).length;

const connections = (table) =>
  `Reads ${counted(degree(table, "up"), "table")}, read by ${number(degree(table, "down"))}`;

function figures(stored) {
  const columns = stored.flatMap((table) => table.columns);
  const sources = (column) => distinct(neighbours(column, "up").flatMap((place) => place.column ?? [])).length;
  const counts = {
    Tables: stored.length,
    Columns: columns.length,
    "Column flows": columns.reduce((sum, column) => sum + sources(column), 0),
    "Quality checks": checks.filter((check) => !check.disabled).length,
  };
  const figure = ([name, count]) => html("div", {}, html("dt", {}, name), html("dd", {}, number(count)));
  return html("dl", { class: "figures" }, Object.entries(counts).map(figure));
}

function gapsSection() {
  const subjects = [...gapsBySubject.keys()].flatMap((name) => tablesByName.get(name) ?? []);
  const describe = (table) => gapsOf(table.name).map((gap) => whatIsMissing(gap, labelOfTable));
  return section(
    "Gaps in lineage",
    allGaps.length,
    allGaps.length === 0 && html("p", { class: "box empty" }, "None. No cataloged action has a gap."),
    allGaps.filter((gap) => !tablesByName.has(gap.subject)).map((gap) => gapNotice(gap)),
    tiles("gaps", subjects, describe),
  );
}

function overview(missing) {
  const stored = tables.filter(holdsData);
  const degrees = new Map(stored.map((table) => [table, degree(table, "up") + degree(table, "down")]));
  const busiest = stored.filter((table) => degrees.get(table)).sort((a, b) => degrees.get(b) - degrees.get(a));
  const largest = [...groupBy(stored, (table) => table.group)].sort(([, a], [, b]) => b.length - a.length);
  const dataset = ([group, members]) =>
    html("a", { href: hrefOfDataset(group) }, worded(group), " ", html("span", {}, number(members.length)));
  const unlinked = checks.filter((check) => !Object.keys(check.columns).length);
  return [
    missing && html("p", { class: "notice", role: "alert" }, `This catalog has no ${missing}.`),
    html("h1", {}, "Overview"),
    figures(stored),
    section(
      "Datasets",
      largest.length,
      html("div", { class: "datasets" }, paged("datasets", largest, dataset, DATASETS)),
    ),
    busiest.length > 0 && section("Most connected", 0, tiles("busiest", busiest.slice(0, TILES), connections)),
    gapsSection(),
    unlinked.length > 0 &&
      section("Quality checks without a table", unlinked.length, html("div", { class: "box" }, checkList(unlinked))),
  ];
}

function datasetOverview(group) {
  const note = (table) => phrase([kindLabel(table), table.holdsData && counted(table.columns.length, "column")]);
  const kinds = groupBy(datasets.get(group), (table) => (table.holdsData ? "Tables" : "Others"));
  return [
    html("h1", {}, worded(group || "Systems")),
    [...kinds].map(([title, members]) => section(title, members.length, tiles(title, members, note, DATASETS))),
  ];
}

// It has the shape that `tablePage` returns.
function overviewPage(subject) {
  const body = html("div");
  function update() {
    const [table, group] = ["table", "dataset"].map((name) => address().get(name));
    const missing = table !== null ? `table ${table}` : group !== null && `dataset ${group}`;
    redraw(body, datasets.has(group) ? datasetOverview(group) : overview(missing));
    return group;
  }
  return { subject, elements: [body], update };
}
