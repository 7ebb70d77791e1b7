// The catalog's tables and columns, the links between them, and search.

const data = JSON.parse(document.getElementById("data").textContent);
const tables = data.tables;
const tablesByName = new Map(tables.map((table) => [table.name, table]));

// A node is a table or a column. `up` and `down` hold its links to nodes of its own kind.
tables.forEach((table, index) => {
  Object.assign(table, { table, key: `${index}`, up: [], down: [] });
  table.properties ??= {};
  table.checks ??= [];
  table.columns.forEach((column, position) => {
    Object.assign(column, { table, key: `${index}.${position}`, up: [], down: [], filters: [] });
  });
});

for (const [sourceTable, sourceColumn, targetTable, targetColumn, how] of data.links) {
  const source = tables[sourceTable].columns[sourceColumn] ?? tables[sourceTable];
  const target = tables[targetTable].columns[targetColumn] ?? tables[targetTable];
  const link = { source, target, how };
  if (isColumn(source) === isColumn(target)) {
    source.down.push(link);
    target.up.push(link);
  } else if (isColumn(source)) {
    source.filters.push(link);
  }
}

function isColumn(node) {
  return node.table !== node;
}

const farEnd = (link, direction) => (direction === "up" ? link.source : link.target);

const neighbours = (node, direction) => new Set(node[direction].map((link) => farEnd(link, direction)));

// Every column that feeds this one or is fed by it. A filter ends the path: it carries no value.
function pathOf(column) {
  const path = { column, links: new Set() };
  for (const direction of ["up", "down"]) {
    const reached = new Set([column]);
    for (const node of reached) {
      for (const link of node[direction]) {
        path.links.add(link);
        reached.add(farEnd(link, direction));
      }
    }
    path[direction] = reached;
  }
  path.filters = [...path.down].flatMap((node) => node.filters);
  path.filters.forEach((link) => path.links.add(link));
  path.columns = new Set([...path.up, ...path.down]);
  return path;
}

function hrefOf(node) {
  const column = isColumn(node) ? `&column=${encodeURIComponent(node.name)}` : "";
  return `#table=${encodeURIComponent(node.table.name)}${column}`;
}

// Nodes that hold every word: an exact name first, then a name's start, its middle, and a description.
function search(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const last = words.at(-1).split(".").at(-1);
  const ranks = Array.from({ length: 8 }, () => []);
  const consider = (node, label, fullName) => {
    node.text ??= `${fullName} ${node.description ?? ""}`.toLowerCase();
    if (!words.every((word) => node.text.includes(word))) return false;
    const own = label.toLowerCase();
    const rank = own === last ? 0 : own.startsWith(last) ? 1 : own.includes(last) ? 2 : 3;
    ranks[2 * rank + Number(isColumn(node))].push(node);
    return true;
  };
  for (const table of tables) {
    const isFound = consider(table, table.label, table.name);
    for (const column of table.columns) {
      // A table's name alone does not bring up all of its columns.
      if (isFound && !column.name.toLowerCase().includes(last)) continue;
      consider(column, column.name, `${table.name}.${column.name}`);
    }
  }
  return ranks.flat();
}
