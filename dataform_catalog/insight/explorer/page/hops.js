// An answer as a list: each table that it reaches, nearest first, with the hops into it and its gaps.

const TABLES_LISTED = 20;
const HOPS_LISTED = 4;
const GAPS_LISTED = 3;

function openList(direction, filter = {}) {
  setInAddress({ list: direction, in: null, gaps: null, ...filter });
  const path = document.querySelector(".path");
  path.scrollIntoView({ block: "start" });
  path.querySelector("[aria-pressed='true']").focus({ preventScroll: true });
}

function hopItem(hop, table, formula) {
  const end = (place) => linkTo(place, place.column && place.table === table ? place.field : shortName(place));
  const ends = [end(hop[0].source), " → ", end(hop[0].target)];
  return html("li", { class: "hop" }, ends, html("small", {}, describeHop(hop)), formula && formulaBlock(formula));
}

// As in `impact --upstream`, a source's formula comes with its first hop.
function hopItems(table, own, direction) {
  const explained = new Set();
  function item(hop) {
    const { column } = hop[0].source;
    const explains = direction === "up" && column && !explained.has(column) && saysMoreThanItsName(column);
    explained.add(column);
    return hopItem(hop, table, explains && `${column.name} = ${column.formula}`);
  }
  return paged(`hops:${table.name}`, hopsOf(own), item, HOPS_LISTED);
}

function tableItem(table, own, ownGaps, direction) {
  const files = distinct(own.map((step) => step.action?.file ?? step.action?.id));
  return html(
    "li",
    { class: "stop" },
    html("h4", {}, dot(table), linkTo(table, table.label)),
    html("small", {}, worded(table.holdsData ? datasetLabel(table.group) : kindLabel(table))),
    html("ul", {}, hopItems(table, own, direction)),
    html("code", {}, worded(phrase(files, ", "))),
    ownGaps.map((gap) => gapNotice(gap, table)),
  );
}

function filterNote(group, gapsOnly) {
  const clear = html("button", { class: "rest", click: () => setInAddress({ in: null, gaps: null }) }, "Show all");
  return (group || gapsOnly) && html("p", { class: "filter" }, gapsOnly ? "Only gaps. " : `Only ${group}. `, clear);
}

function gapsElsewhereList({ gapsElsewhere }) {
  if (!gapsElsewhere.length) return null;
  const notices = paged("elsewhere", gapsElsewhere, (gap) => gapNotice(gap), GAPS_LISTED);
  return [html("p", { class: "aside" }, "Gaps elsewhere, with no known link to these tables:"), notices];
}

function hopList(answer, { start }) {
  const { direction } = answer;
  const [group, gapsOnly] = [address().get("in"), address().has("gaps")];
  const stepsTo = groupBy(answer.steps, (step) => farEnd(step, direction).table);
  const gapsIn = groupBy(answer.gaps, (gap) => tablesByName.get(gap.subject));
  const loose = answer.gaps.filter((gap) => !stepsTo.has(tablesByName.get(gap.subject)));
  const isWanted = (table) => (!group || table.group === group) && (!gapsOnly || gapsIn.has(table));
  function item(table) {
    const own = start.column ? stepsTo.get(table) : tableStepsOf(stepsTo.get(table));
    return tableItem(table, own, gapsIn.get(table) ?? [], direction);
  }
  const totals = `${totalsOf(answer).replace(/^n/, "N")}. ${gapsInWords(answer)}`;
  return [
    html("p", { class: "totals" }, start.process ? readsOrWrites(answer) : totals),
    filterNote(group, gapsOnly),
    paged(`gaps:${direction}`, loose, (gap) => gapNotice(gap), GAPS_LISTED),
    html("ol", {}, paged(`tables:${direction}`, [...stepsTo.keys()].filter(isWanted), item, TABLES_LISTED)),
    gapsElsewhereList(answer),
  ];
}

function directionTab({ direction, tables: reached }, isShown) {
  const attributes = {
    click: () => setInAddress({ list: direction, in: null, gaps: null }),
    "aria-pressed": `${isShown}`,
    "data-key": `tab:${direction}`,
  };
  const count = html("span", {}, number(reached.filter(holdsData).length));
  return html("button", attributes, direction === "up" ? "Upstream " : "Downstream ", count);
}

function pathSection(view) {
  const [up, down] = view.answers;
  const isEmpty = (answer) => !answer.steps.length && !answer.gaps.length;
  const asked = view.answers.find((answer) => answer.direction === address().get("list"));
  const shown = asked ?? (isEmpty(down) && !isEmpty(up) ? up : down);
  const tabs = view.answers.map((answer) => directionTab(answer, answer === shown));
  const change = ({ target }) => setInAddress({ values: target.checked && "only" });
  const box = html("input", { type: "checkbox", checked: address().has("values"), change, "data-key": "values" });
  return html(
    "section",
    { class: "path", "aria-label": "Path" },
    html("div", { class: "tabs" }, tabs),
    view.start.column && html("label", {}, box, "Only what carries the value"),
    hopList(shown, view),
  );
}
