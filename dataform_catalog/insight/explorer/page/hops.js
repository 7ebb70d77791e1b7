// An answer as a list: each table that it reaches, nearest first, with the hops into it and its gaps.

const TABLES_LISTED = 20;
const HOPS_LISTED = 4;
const GAPS_LISTED = 3;
const NAMES_LISTED = 5;

function openList(direction, filter = {}) {
  setInAddress({ list: direction, in: null, gaps: null, ...filter });
  const path = document.querySelector(".path");
  path.scrollIntoView({ block: "start" });
  path.querySelector("[aria-pressed='true']").focus({ preventScroll: true });
}

function hopItem(hop, table) {
  const end = (place) => linkTo(place, place.column && place.table === table ? place.field : shortName(place));
  return html("li", { class: "hop" }, end(hop[0].source), " → ", end(hop[0].target), html("small", {}, mannerOf(hop)));
}

function tableItem(table, own, ownGaps) {
  const files = distinct(own.map((step) => step.action?.file ?? step.action?.id));
  return html(
    "li",
    { class: "stop" },
    html("h4", {}, dot(table), linkTo(table, table.label)),
    html("small", {}, worded(table.holdsData ? table.group : kindLabel(table))),
    html(
      "ul",
      {},
      paged(`hops:${table.name}`, hopsOf(own), (hop) => hopItem(hop, table), HOPS_LISTED),
    ),
    html("code", {}, worded(phrase(files, ", "))),
    ownGaps.map((gap) => gapNotice(gap, table)),
  );
}

function filterNote(group, gapsOnly) {
  const clear = html("button", { class: "rest", click: () => setInAddress({ in: null, gaps: null }) }, "Show all");
  return (group || gapsOnly) && html("p", { class: "filter" }, gapsOnly ? "Only gaps. " : `Only ${group}. `, clear);
}

function elsewhereNote({ gapsElsewhere }) {
  const names = distinct(gapsElsewhere.map((gap) => gap.subject));
  const links = paged("elsewhere", names, (name) => [tableLink(name), " "], NAMES_LISTED);
  return (
    names.length > 0 &&
    html("p", { class: "aside" }, "Code that was not analyzed, with no known link to these tables: ", links)
  );
}

function hopList(answer, view) {
  const [group, gapsOnly] = [address().get("in"), address().has("gaps")];
  const stepsTo = groupBy(answer.steps, (step) => farEnd(step, answer.direction).table);
  const gapsOf = groupBy(answer.gaps, (gap) => gap.subject);
  const loose = answer.gaps.filter((gap) => !stepsTo.has(tablesByName.get(gap.subject)));
  const listed = [...stepsTo.keys()].filter(
    (table) => (!group || table.group === group) && (!gapsOnly || gapsOf.has(table.name)),
  );
  const item = (table) =>
    tableItem(
      table,
      view.start.column ? stepsTo.get(table) : tableStepsOf(stepsTo.get(table)),
      gapsOf.get(table.name) ?? [],
    );
  return [
    html("p", { class: "totals" }, `${totalsOf(answer).replace(/^n/, "N")}. ${gapsOnTheWay(answer)}.`),
    filterNote(group, gapsOnly),
    paged(`gaps:${answer.direction}`, loose, (gap) => gapNotice(gap), GAPS_LISTED),
    html("ol", {}, paged(`tables:${answer.direction}`, listed, item, TABLES_LISTED)),
    elsewhereNote(answer),
  ];
}

function pathSection(view) {
  const asked = view.answers.find((answer) => answer.direction === address().get("list"));
  const shown =
    asked ?? view.answers.findLast((answer) => answer.steps.length || answer.gaps.length) ?? view.answers[1];
  const tab = (answer) =>
    html(
      "button",
      {
        click: () => setInAddress({ list: answer.direction, in: null, gaps: null }),
        "aria-pressed": `${answer === shown}`,
        "data-key": `tab:${answer.direction}`,
      },
      answer.direction === "up" ? "Upstream " : "Downstream ",
      html("span", {}, number(answer.tables.filter((table) => table.holdsData).length)),
    );
  const change = ({ target }) => setInAddress({ values: target.checked && "only" });
  const box = html("input", { type: "checkbox", checked: address().has("values"), change, "data-key": "values" });
  return html(
    "section",
    { class: "path", "aria-label": "Path" },
    html("div", { class: "tabs" }, view.answers.map(tab)),
    view.start.column && html("label", {}, box, "Only what carries the value"),
    hopList(shown, view),
  );
}
