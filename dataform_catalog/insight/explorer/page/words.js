// What the page calls things.

// Where one line or hop stands for several steps, the first of these that one of them has wins.
const MANNERS = data.manners;
const EVIDENCE = {
  SQL: "from SQL",
  RUNTIME: "from run history",
  DEPENDENCY: "from a dependency",
  OTHER: "another job's flow",
};

const number = (count) => count.toLocaleString("en");

const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

const phrase = (parts, separator = " · ") => parts.filter(Boolean).join(separator);

const moment = (time) => time?.replace("T", " ").replace("Z", " UTC");

const lastPart = (name) => name.split(".").at(-1);

const tablesByLabel = groupBy(tables, (table) => table.label);

// As much of a table's name as tells it from the others.
function distinctName(table) {
  const others = tablesByLabel.get(table.label).filter((other) => other !== table);
  if (!others.length) return table.label;
  const dataset = lastPart(table.group);
  return others.some((other) => lastPart(other.group) === dataset) ? table.name : phrase([dataset, table.label], ".");
}

const shortName = (place) => phrase([distinctName(place.table), place.field], ".");

// With its dot.
const projectOf = (group) => group.replace(/[^.]*$/, "");

const projects = distinct(tables.filter(holdsData).map((table) => projectOf(table.group)));

// A catalog of one project need not repeat its name.
function datasetLabel(group) {
  const isObvious = projects.length === 1 && projectOf(group) === projects[0];
  return (isObvious ? lastPart(group) : group) || "Systems";
}

const mannerOf = (some) => Object.keys(MANNERS).find((key) => some.some((step) => step.manner === key));

const evidenceOf = (some) =>
  Object.keys(EVIDENCE).find((key) => some.some((step) => (step.action ? step.evidence : "OTHER") === key));

function describeHop(hop) {
  const condition = hop.every((step) => step.conditional) && "only on a condition";
  return phrase([MANNERS[mannerOf(hop)], condition, EVIDENCE[evidenceOf(hop)]]);
}

const kindLabel = (table) => table.kind.replaceAll("_", " ").toLowerCase().replace("operations", "operation");

// Such as "218 tables, 34 operations".
function countedByKind(some) {
  const groups = groupBy(tablesFirst(some), (table) => (table.holdsData ? "table" : kindLabel(table)));
  return [...groups].map(([noun, members]) => counted(members.length, noun)).join(", ");
}

function dot(table) {
  const isView = table.kind.includes("VIEW");
  const tone = !table.holdsData ? "process" : table.kind === "SOURCE" ? "source" : isView ? "view" : "table";
  return html("span", { class: `dot ${tone}`, "aria-hidden": "true" });
}

// As the last line of `impact` has them.
function totalsOf(answer) {
  const found = {
    table: answer.tables.filter(holdsData),
    column: answer.columns,
    action: answer.actions,
    "quality check": answer.checks,
    "other system": answer.tables.filter((table) => table.kind === "SYSTEM"),
  };
  const totals = Object.entries(found).map(([noun, items]) => items.length && counted(items.length, noun));
  return phrase(totals, ", ") || "nothing found";
}

const hasGaps = (answer) => answer.gaps.length + answer.gapsElsewhere.length > 0;

function gapsInWords({ gaps, gapsElsewhere }) {
  if (gaps.length) return `${counted(gaps.length, "gap")} on the way.`;
  if (gapsElsewhere.length) return `${counted(gapsElsewhere.length, "gap")} elsewhere could hide more.`;
  return "No gaps on the way.";
}

// The answer for an operation or notebook goes one step, so it says nothing of what lies beyond.
const readsOrWrites = ({ direction, tables }) =>
  `${direction === "up" ? "Reads" : "Writes"} ${countedByKind(tables) || "no table that is known"}.`;
