// The overview and the page of a table.

const MAX_LISTED = 12;
const MAX_DATASETS = 60;
const RUN_TONES = new Map([["SUCCEEDED", "good"], ["FAILED", "bad"]]);

const listed = (text) => text?.split(", ") ?? [];

const moment = (time) => time?.replace("T", " ").replace("Z", " UTC");

// Nested fields are described in lines that begin with their name in backticks.
const withCode = (text) =>
  text.split(/^`([^`\n]+)`/m).map((part, index) => (index % 2 ? html("code", {}, part) : part));

const section = (title, count, ...children) =>
  html("section", {}, html("h2", {}, title, count && html("span", {}, number(count))), ...children);

function tile(table, note) {
  const title = html("strong", {}, dot(table), html("span", {}, worded(table.label)));
  return html("a", { class: "tile", href: hrefOf(table) }, title, html("small", { title: table.group }, table.group), html("p", {}, note));
}

function overviewPage(missing, searchFor) {
  const stored = tables.filter((table) => table.holdsData);
  const total = (count) => stored.reduce((sum, table) => sum + count(table), 0);
  const figures = {
    Tables: stored.length,
    Columns: total((table) => table.columns.length),
    "Column flows": total((table) => table.columns.reduce((sum, column) => sum + column.up.length, 0)),
    "Quality checks": data.checkCount,
  };
  const degree = (table) => table.up.length + table.down.length;
  const busiest = stored.filter(degree).sort((a, b) => degree(b) - degree(a));
  const withGaps = tables.filter((table) => table.properties.dataformLineageGaps);
  const largest = [...groupBy(stored, (table) => table.group)].sort(([, a], [, b]) => b.length - a.length);
  const tiles = (some, note) => html("div", { class: "tiles" }, some.map((table) => tile(table, note(table))));
  const gapTiles = (some) => tiles(some, (one) => one.properties.dataformLineageGaps);
  const otherGaps = withGaps.slice(MAX_LISTED);
  const showOtherGaps = ({ target }) => target.children.length > 1 || target.append(gapTiles(otherGaps));
  const dataset = ([name, members]) =>
    html("button", { click: () => searchFor(`${name}.`) }, name, html("span", {}, number(members.length)));
  return [
    missing && html("p", { class: "notice", role: "alert" }, `This catalog has no table ${missing}.`),
    html("h1", {}, "Overview"),
    html(
      "dl",
      { class: "figures" },
      Object.entries(figures).map(([name, n]) => html("div", {}, html("dt", {}, name), html("dd", {}, number(n)))),
    ),
    busiest.length > 0 &&
      section(
        "Most connected",
        0,
        tiles(
          busiest.slice(0, MAX_LISTED),
          (one) => `${neighbours(one, "up").size} upstream, ${neighbours(one, "down").size} downstream`,
        ),
      ),
    withGaps.length > 0 &&
      section(
        "Gaps in lineage",
        withGaps.length,
        gapTiles(withGaps.slice(0, MAX_LISTED)),
        otherGaps.length > 0 &&
          html("details", { toggle: showOtherGaps }, html("summary", {}, `${number(otherGaps.length)} more`)),
      ),
    section("Datasets", largest.length, html("div", { class: "datasets" }, largest.slice(0, MAX_DATASETS).map(dataset))),
  ];
}

function tableHeader(table) {
  const stored = table.properties;
  const state = stored.dataformLastRunState;
  const lastRun = state && `Last run ${state.toLowerCase()} ${moment(stored.dataformLastRunTime) ?? ""}`;
  return html(
    "header",
    {},
    html("p", { class: "group" }, table.group),
    html(
      "div",
      { class: "title" },
      html("h1", {}, table.label),
      html("span", { class: "chip" }, dot(table), kindLabel(table)),
      listed(stored.dataformTags).map((tag) => chip(`#${tag}`)),
      stored.dataformDisabled && chip("disabled", "warn"),
      lastRun && chip(lastRun, RUN_TONES.get(state)),
      html("code", {}, stored.dataformFilePath),
    ),
    table.description && html("p", { class: "description" }, table.description),
    stored.dataformLastRunFailure && html("p", { class: "notice bad" }, stored.dataformLastRunFailure),
    listed(stored.dataformLineageGaps).map((code) =>
      html("p", { class: "notice" }, html("strong", {}, code), " ", Object.hasOwn(data.gaps, code) && data.gaps[code]),
    ),
  );
}

function columnRow(column, path) {
  const { bigqueryPolicyTags, dataformMissing, ...others } = column.properties ?? {};
  const checks = column.table.checks.filter((one) => !one.disabled && one.columns?.includes(column.name.toLowerCase()));
  const [up, down] = ["up", "down"].map((direction) => neighbours(column, direction).size);
  return html(
    "tr",
    { class: column === path?.column && "chosen" },
    html("th", { scope: "row" }, columnLink(column, path, "list", column.name)),
    html("td", { class: "type" }, html("div", { title: column.type }, column.type)),
    html(
      "td",
      { class: "text" },
      column.description && html("span", {}, withCode(column.description)),
      listed(bigqueryPolicyTags).map((tag) => chip(`policy tag ${tag.split("/").at(-1)}`, "warn", tag)),
      checks.length > 0 && chip(counted(checks.length, "check"), "good"),
      dataformMissing && chip("no longer in the table", "bad"),
      Object.entries(others).map(([name, value]) => chip(`${name}: ${value}`)),
    ),
    html("td", { class: "count" }, [up && `${number(up)} in`, down && `${number(down)} out`].filter(Boolean).join(" · ")),
  );
}

function columnList(table, path) {
  if (!table.columns.length) return html("p", { class: "empty" }, "The catalog has no columns for this table.");
  const head = ["Name", "Type", "Description", "Flows"].map((name) => html("th", { scope: "col" }, name));
  const rows = table.columns.map((column) => columnRow(column, path));
  const isUntyped = !table.columns.some((column) => column.type);
  return html("table", { class: isUntyped && "untyped" }, html("thead", {}, html("tr", {}, head)), html("tbody", {}, rows));
}

function checkList(table) {
  const item = (check) =>
    html(
      "li",
      {},
      html("strong", {}, check.name),
      check.disabled && chip("disabled", "warn"),
      html("p", {}, check.description),
      html("small", {}, [check.file, check.lastRun && `last run ${moment(check.lastRun)}`].filter(Boolean).join(" · ")),
    );
  return html("ul", { class: "panel checks" }, table.checks.map(item));
}

function propertyList(table) {
  const entry = ([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, linkIfWeb(value)));
  return html("dl", { class: "panel properties" }, Object.entries(table.properties).map(entry));
}

// Returns the page's elements, and a function that lights a column without building them again.
function tablePage(table) {
  const status = html("p", { role: "status" });
  const legend = html("ul", { class: "legend", "aria-hidden": "true" });
  const frame = html("div", { class: "frame" });
  const columns = html("div", { class: "panel columns" });
  let path = null;
  const view = { table, opened: new Set(), moreCards: new Map() };
  const focusCard = () => frame.querySelector(".focus");
  // The table's own card stays where it is on the screen while its neighbours change.
  view.change = (edit) => {
    const before = focusCard()?.getBoundingClientRect();
    const hadFocus = frame.contains(document.activeElement);
    edit();
    redraw(frame, drawLineage(view, path));
    if (hadFocus && !frame.contains(document.activeElement)) frame.querySelector("[tabindex='0']").focus();
    const [card, box] = [focusCard(), frame].map((element) => element.getBoundingClientRect());
    frame.scrollLeft += card.left - (before?.left ?? box.left + (box.width - card.width) / 2);
  };
  const light = (column, missing) => {
    view.change(() => {
      path = column ? pathOf(column) : null;
      view.moreCards.clear();
    });
    redraw(status, missing ? `This table has no column ${missing}.` : describePath(path));
    redraw(legend, drawLegend(path));
    redraw(columns, columnList(table, path));
    return frame.querySelector("[aria-current]");
  };
  const lineage = html("div", { class: "panel lineage" }, frame, html("footer", {}, status, legend));
  const isLinked = table.holdsData || table.up.length + table.down.length > 0;
  const elements = [
    tableHeader(table),
    isLinked && html("section", { "aria-label": "Lineage. The arrow keys move within it." }, lineage),
    table.holdsData && section("Columns", table.columns.length, columns),
    table.checks.length > 0 && section("Quality checks", table.checks.length, checkList(table)),
    Object.keys(table.properties).length > 0 && section("Properties", 0, propertyList(table)),
  ];
  return { table, elements, light };
}
