// Gaps in words: where, what is not known, why, and the remedy.

const NAMES_IN_A_SENTENCE = 3;

const labelOfTable = (name) => (tablesByName.has(name) ? distinctName(tablesByName.get(name)) : name);

const tableLink = (name) =>
  tablesByName.has(name) ? linkTo(tablesByName.get(name), labelOfTable(name)) : worded(name);

function listed(names, show = tableLink) {
  const shown = names.slice(0, NAMES_IN_A_SENTENCE).map((name, index) => [index > 0 && ", ", show(name)]);
  return [shown, names.length > shown.length && ` and ${number(names.length - shown.length)} more`];
}

const isDescribed = (name) => tablesByName.get(name)?.columns.some((column) => column.type && !column.inferred);

// The tables whose unknown columns make a gap.
const unknownIn = (gap) => (gap.code === "COLUMNS_UNAVAILABLE" ? gap.about.filter((name) => !isDescribed(name)) : []);

function whyUnknown(names) {
  const sources = distinct(names.flatMap(gapsOf).flatMap(unknownIn)).filter((name) => !names.includes(name));
  const it = names.length > 1 ? "them" : "it";
  return [
    `BigQuery was not asked about ${it}, or did not describe ${it}.`,
    sources.length > 0 && [" Nor does SQL tell, as not all columns of ", listed(sources), " are known either."],
  ];
}

// `show` puts a table's name on the page.
function whatIsMissing(gap, show = tableLink) {
  const unknown = unknownIn(gap);
  return unknown.length
    ? ["Not all columns of ", listed(unknown, show), " are known, so it may carry more than is shown."]
    : [gap.message, gap.about.length > 0 && [" It concerns ", listed(gap.about, show), "."]];
}

// `here` is the table that it is listed under, which it need not name again.
function gapNotice(gap, here) {
  const at = here ? [] : gap.at.map((table) => table.name).filter((name) => name !== gap.subject);
  const title = gap.subject === here?.name ? "Gap" : ["Gap in ", tableLink(gap.subject)];
  const unknown = unknownIn(gap);
  return notice(
    "gap",
    html("strong", {}, title, at.length > 0 && [", at ", listed(at)]),
    html("code", {}, gap.code),
    html("p", {}, whatIsMissing(gap), " ", unknown.length > 0 && whyUnknown(unknown)),
    html("p", { class: "remedy" }, gap.remedy),
  );
}

// On the page of a table whose unknown columns leave gaps in others.
function causeNotice(table) {
  const caused = allGaps.filter((gap) => gap.subject !== table.name && unknownIn(gap).includes(table.name));
  if (!caused.length) return null;
  const readers = distinct(caused.map((gap) => gap.subject));
  const links = paged("readers", readers, (name) => [tableLink(name), " "], NAMES_IN_A_SENTENCE);
  return notice(
    "gap",
    html("strong", {}, "Not all of its columns are known"),
    html("p", {}, whyUnknown([table.name]), ` That leaves a gap in ${counted(readers.length, "reader")}: `, links),
    html("p", { class: "remedy" }, caused[0].remedy),
  );
}
