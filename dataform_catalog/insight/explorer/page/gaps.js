// Gaps in words: where, what is not known, why, and the remedy.

const WHY_UNKNOWN = "BigQuery was not asked about it, or did not describe it.";

function tableLink(name) {
  const table = tablesByName.get(name);
  return table ? linkTo(table, table.label) : worded(name);
}

const tableLinks = (names) => names.map((name, index) => [index > 0 && ", ", tableLink(name)]);

const hidesColumns = (gap) => gap.code === "COLUMNS_UNAVAILABLE" || gap.code === "UNRESOLVED_COLUMN";

function causeOf(gap) {
  if (!gap.about.length) return null;
  if (!hidesColumns(gap)) return [" It concerns ", tableLinks(gap.about), "."];
  const why = gap.about.length > 1 ? WHY_UNKNOWN.replaceAll(" it", " them") : WHY_UNKNOWN;
  return [" Not all columns of ", tableLinks(gap.about), ` are known: ${why}`];
}

// `here` is the table that it is listed under, which it need not name again.
function gapNotice(gap, here) {
  const at = here ? [] : gap.at.map((table) => table.name).filter((name) => name !== gap.subject);
  return notice(
    "gap",
    html(
      "strong",
      {},
      gap.subject === here?.name ? "Gap" : ["Gap in ", tableLink(gap.subject)],
      at.length > 0 && [", at ", tableLinks(at.slice(0, 3))],
    ),
    html("code", {}, gap.code),
    html("p", {}, gap.message, causeOf(gap)),
    html("p", { class: "remedy" }, gap.remedy),
  );
}

// The gaps of a table's own action, and those that its unknown columns leave in others.
function noticesFor(table) {
  const caused = allGaps.filter((gap) => hidesColumns(gap) && gap.about.includes(table.name));
  const readers = distinct(caused.map((gap) => gap.subject)).filter((name) => name !== table.name);
  const reader = (name) => [tableLink(name), " "];
  return [
    allGaps.filter((gap) => gap.subject === table.name).map((gap) => gapNotice(gap, table)),
    readers.length > 0 &&
      notice(
        "gap",
        html("strong", {}, "Not all of its columns are known"),
        html(
          "p",
          {},
          `${WHY_UNKNOWN} That leaves a gap in ${counted(readers.length, "reader")}: `,
          paged("readers", readers, reader, 3),
        ),
        html("p", { class: "remedy" }, caused[0].remedy),
      ),
  ];
}
