// What the page calls things.

// Both in the order in which they win, where one line or hop stands for several steps.
const HOW = {
  AGGREGATION: "aggregated",
  TRANSFORMATION: "transformed",
  IDENTITY: "copied",
  UNTRACED: "read, and perhaps carried",
  INDIRECT: "only chooses, groups or orders",
  FILTER: "filter or join",
};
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

const shortName = (place) => phrase([place.table.label, place.field], ".");

const winning = (words, values) => Object.keys(words).find((key) => values.includes(key));

const howOf = (some) =>
  winning(
    HOW,
    some.map((step) => step.how),
  );

const evidenceOf = (some) =>
  winning(
    EVIDENCE,
    some.map((step) => (step.action ? step.evidence : "OTHER")),
  );

const mannerOf = (some) =>
  phrase([
    HOW[howOf(some)],
    some.every((step) => step.conditional) && "only on a condition",
    EVIDENCE[evidenceOf(some)],
  ]);

const kindLabel = (table) => table.kind.replaceAll("_", " ").toLowerCase().replace("operations", "operation");

// Such as "218 tables, 34 operations".
function countedByKind(some) {
  const groups = groupBy(some, (table) => (table.holdsData ? "table" : kindLabel(table)));
  return [...groups].map(([noun, members]) => counted(members.length, noun)).join(", ");
}

function dot(table) {
  const isView = table.kind.includes("VIEW");
  const tone = !table.holdsData ? "process" : table.kind === "SOURCE" ? "source" : isView ? "view" : "table";
  return html("span", { class: `dot ${tone}`, "aria-hidden": "true" });
}

// As the last line of `impact` has them.
function totalsOf(answer) {
  const totals = [
    [answer.tables.filter((table) => table.holdsData), "table"],
    [answer.columns, "column"],
    [answer.actions, "action"],
    [answer.checks, "quality check"],
    [answer.tables.filter((table) => table.kind === "SYSTEM"), "other system"],
  ];
  return (
    phrase(
      totals.map(([items, noun]) => items.length && counted(items.length, noun)),
      ", ",
    ) || "nothing found"
  );
}

const gapsOnTheWay = ({ gaps }) => `${gaps.length ? counted(gaps.length, "gap") : "No gaps"} on the way`;
