// The catalog, as data.py wrote it. A place is a table, a column, or a field nested in a column.

const data = JSON.parse(document.getElementById("data").textContent);
const { tables, checks, gaps } = data;
const tablesByName = new Map(tables.map((table) => [table.name, table]));

for (const table of tables) {
  Object.assign(table, { table, fullName: table.name, field: "" });
  table.checks = (table.checks ?? []).map((index) => checks[index]);
  for (const column of table.columns) {
    Object.assign(column, { table, column, field: column.name, fullName: `${table.name}.${column.name}` });
    column.nested = (column.nested ?? []).map((field) => Object.assign(field, nestedPlace(column, field.path)));
  }
}

function nestedPlace(column, path) {
  const dotted = path.join(".");
  const names = { name: path.at(-1), field: `${column.name}.${dotted}`, fullName: `${column.fullName}.${dotted}` };
  return { table: column.table, column, ...names };
}

const placesIn = (table) => [table, ...table.columns.flatMap((column) => [column, ...column.nested])];

const places = tables.flatMap(placesIn);
// Fields that no type lists, which a step still leads to.
for (const [column, path] of data.otherPlaces) places.push(nestedPlace(places[column], path));
places.forEach((place, index) => (place.index = index));

const steps = data.steps.map(([source, target, traits, action]) => ({
  source: places[source],
  target: places[target],
  action: data.actions[action],
  ...data.traits[traits],
}));

const nearEnd = (step, direction) => (direction === "up" ? step.target : step.source);
const farEnd = (step, direction) => (direction === "up" ? step.source : step.target);

// One move of `impact`: the steps from a place, and the gaps and checks that lie there.
function moveAt(place, direction) {
  const [encounter, ...own] = data.moves[direction][place.index];
  const [metGaps, metChecks] = data.encounters[encounter];
  return {
    steps: own.map((index) => steps[index]),
    gaps: metGaps.map((index) => gaps[index]),
    checks: metChecks.map((index) => checks[index]),
  };
}

const shardsOf = (place) => (data.shards[place.index] ?? []).map((index) => places[index]);

const neighbours = (place, direction) =>
  distinct(moveAt(place, direction).steps.map((step) => farEnd(step, direction)));

const holdsData = (table) => table.holdsData;

const tablesFirst = (some) => some.toSorted((a, b) => b.holdsData - a.holdsData);

const datasets = groupBy(tablesFirst(tables), (table) => table.group);
