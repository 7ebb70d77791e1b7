// Chooses which tables of an answer are drawn, and in which lane. The others are counted.

// Each "Draw more" adds as many again.
const DEPTH = { table: 2, column: 8 };
const CARDS_PER_LANE = 4;
const ALL_DRAWN_UP_TO = 7;
const SIGN = { up: -1, down: 1 };

// For each table, those that the answer goes on to.
function onwardTables(start, { steps: taken, shards, direction }) {
  const pairs = [
    ...taken.map((step) => [nearEnd(step, direction).table, farEnd(step, direction).table]),
    ...shards.map((shard) => [start.table, shard.table]),
  ];
  const groups = groupBy(pairs, ([near]) => near);
  return new Map([...groups].map(([table, own]) => [table, distinct(own.map(([, far]) => far))]));
}

// Adds one side's tables to `ranks`, so a hub costs no more to draw than any other table.
// Returns the nearest drawn tables that lead to one that is left out.
function chooseSide(start, answer, ranks) {
  const rounds = answer.tables.length <= ALL_DRAWN_UP_TO ? Infinity : 1 + timesOpened(`more:${answer.direction}`);
  const depth = rounds * (start.column ? DEPTH.column : DEPTH.table);
  const onward = onwardTables(start, answer);
  const next = (table) => (onward.get(table) ?? []).filter((other) => !ranks.has(other));
  const frontiers = [];
  for (let distance = 1, frontier = [start.table]; frontier.length; distance++) {
    const [parents, rank] = [frontier, SIGN[answer.direction] * distance];
    frontier = distinct(parents.flatMap(next)).slice(0, distance > depth ? 0 : rounds * CARDS_PER_LANE);
    for (const table of frontier) ranks.set(table, rank);
    frontiers.push(parents);
  }
  spread(ranks, onward, SIGN[answer.direction]);
  return frontiers.map((parents) => parents.filter((table) => next(table).length)).find((parents) => parents.length);
}

// Moves a table beyond all that lead to it, so that lines run one way. Tables in a cycle stay.
function spread(ranks, onward, sign) {
  const side = [...ranks.keys()].filter((table) => sign * ranks.get(table) > 0);
  const waiting = new Map(side.map((table) => [table, 0]));
  const next = (table) => (onward.get(table) ?? []).filter((other) => other !== table && waiting.has(other));
  for (const other of side.flatMap(next)) waiting.set(other, waiting.get(other) + 1);
  const ready = side.filter((table) => !waiting.get(table));
  for (const table of ready) {
    for (const other of next(table)) {
      ranks.set(other, sign * Math.max(sign * ranks.get(other), sign * ranks.get(table) + 1));
      waiting.set(other, waiting.get(other) - 1);
      if (!waiting.get(other)) ready.push(other);
    }
  }
}

// Lanes from left to right. Each holds tables, and perhaps a bundle: all of one side that is not drawn.
function neighbourhood(start, answers) {
  const ranks = new Map([[start.table, 0]]);
  const cuts = answers.map((answer) => chooseSide(start, answer, ranks));
  const items = [...ranks].map(([table, rank]) => ({ table, rank }));
  answers.forEach(({ direction, tables: reached }, index) => {
    const hidden = reached.filter((table) => !ranks.has(table));
    if (!hidden.length) return;
    const parents = cuts[index] ?? [start.table];
    const rank = SIGN[direction] * (1 + Math.max(...parents.map((table) => Math.abs(ranks.get(table)))));
    items.push({ direction, hidden, parents, rank });
  });
  return [...groupBy(items, (item) => item.rank)].sort(([a], [b]) => a - b).map(([, lane]) => lane);
}
