// Chooses the neighbourhood of a table and places its cards. Sizes are in pixels, as in lineage.css.

const CARD = { width: 248, head: 50, row: 24, foot: 6, gapX: 84, gapY: 18 };
const MARGIN = 24;
const MORE_HEIGHT = 34;
const DEPTH = { tables: 2, path: 8 };
const CARDS = { first: 5, more: 24 };
// The cards of one lane share its rows, so that a crowded lane still fits the frame.
const ROWS = { focus: 12, byCardsInLane: [0, 8, 4, 2] };

// The tables that a table leads to: all its neighbours, or only those along the lit path.
function nextTables(table, direction, path) {
  if (!path) return neighbours(table, direction);
  const links = table.columns
    .filter((column) => path[direction].has(column))
    .flatMap((column) => (direction === "down" ? [...column.down, ...column.filters] : column.up));
  return new Set(links.map((link) => farEnd(link, direction).table));
}

// Each step away is cut to a few cards, so a hub costs no more to draw than any other table.
function chooseTables(view, path) {
  const ranks = new Map([[view.table, 0]]);
  const cuts = [];
  for (const [direction, sign] of [["up", -1], ["down", 1]]) {
    let frontier = [view.table];
    const lights = path && nextTables(view.table, direction, path).size ? path : null;
    const depth = lights ? DEPTH.path : path ? 1 : DEPTH.tables;
    for (let step = 1; frontier.length; step++) {
      const found = new Set(frontier.flatMap((table) => [...nextTables(table, direction, lights)]));
      const unseen = [...found].filter((table) => !ranks.has(table));
      const rank = sign * step;
      frontier = unseen.slice(0, (step > depth ? 0 : CARDS.first) + (view.moreCards.get(rank) ?? 0));
      frontier.forEach((table) => ranks.set(table, rank));
      if (unseen.length > frontier.length) {
        cuts.push({ rank, direction, count: unseen.length - frontier.length });
      }
    }
  }
  return { ranks, cuts };
}

// Moves a table beyond all that feed it, so that links run one way. Tables in a cycle stay.
function spread(ranks) {
  for (const [direction, sign] of [["up", -1], ["down", 1]]) {
    const side = [...ranks.keys()].filter((table) => sign * ranks.get(table) > 0);
    const waiting = new Map(side.map((table) => [table, 0]));
    const onward = (table) => [...neighbours(table, direction)].filter((other) => waiting.has(other));
    for (const other of side.flatMap(onward)) waiting.set(other, waiting.get(other) + 1);
    const ready = side.filter((table) => !waiting.get(table));
    for (const table of ready) {
      for (const other of onward(table)) {
        ranks.set(other, sign * Math.max(sign * ranks.get(other), sign * ranks.get(table) + 1));
        waiting.set(other, waiting.get(other) - 1);
        if (!waiting.get(other)) ready.push(other);
      }
    }
  }
}

function rowsOf(table, crowd, view, path) {
  if (view.opened.has(table)) return table.columns;
  const limit = table === view.table ? ROWS.focus : (ROWS.byCardsInLane[crowd] ?? 0);
  if (table.columns.length <= limit + 1) return table.columns;
  const shown = new Set(table.columns.filter((column) => path?.columns.has(column)));
  for (const column of table.columns) if (shown.size < limit) shown.add(column);
  return table.columns.filter((column) => shown.has(column));
}

function cardOf(table, rank, crowd, view, path) {
  const rows = rowsOf(table, crowd, view, path);
  const hasToggle = rows.length < table.columns.length || view.opened.has(table);
  const lines = rows.length + Number(hasToggle);
  return { table, rank, rows, hasToggle, height: CARD.head + (lines ? lines * CARD.row + 2 * CARD.foot : 0) };
}

function layOut(view, path) {
  const { ranks, cuts } = chooseTables(view, path);
  spread(ranks);
  const crowds = groupBy(ranks.values(), (rank) => rank);
  const cards = new Map();
  for (const [table, rank] of ranks) cards.set(table, cardOf(table, rank, crowds.get(rank).length, view, path));
  const items = [...cards.values(), ...cuts.map((cut) => ({ ...cut, height: MORE_HEIGHT }))];
  const lanes = [...groupBy(items, (item) => item.rank)].sort(([a], [b]) => a - b).map(([, lane]) => lane);
  const heightOf = (lane) => lane.reduce((sum, item) => sum + item.height + CARD.gapY, -CARD.gapY);
  // Short lanes are centred on the first screenful, not on the tallest lane.
  const tallest = Math.max(...lanes.map(heightOf));
  const band = Math.min(tallest, 520);
  lanes.forEach((lane, index) => {
    let y = MARGIN + Math.max(0, (band - heightOf(lane)) / 2);
    for (const item of lane) {
      Object.assign(item, { lane: index, x: MARGIN + index * (CARD.width + CARD.gapX), y });
      y += item.height + CARD.gapY;
    }
  });
  const width = 2 * MARGIN + lanes.length * (CARD.width + CARD.gapX) - CARD.gapX;
  return { cards, items, lanes, width, height: tallest + 2 * MARGIN };
}

function anchorOf(node, card) {
  const row = card.rows.indexOf(node);
  return card.y + (row < 0 ? CARD.head / 2 : CARD.head + CARD.foot + (row + 0.5) * CARD.row);
}

// The height nearest to `y` at which a link passes a lane without going behind a card.
function clearing(lane, y) {
  const half = CARD.gapY / 2;
  const hit = lane.find((item) => y > item.y - half && y < item.y + item.height + half);
  return !hit ? y : y < hit.y + hit.height / 2 ? hit.y - half : hit.y + hit.height + half;
}

// An SVG path from the right of one card to the left of another. In a cycle it runs backwards.
function routeOf(link, { cards, lanes }) {
  const [from, to] = [cards.get(link.source.table), cards.get(link.target.table)];
  const [startY, endY] = [anchorOf(link.source, from), anchorOf(link.target, to)];
  let [x, y] = [from.x + CARD.width, startY];
  let route = `M${x} ${y}`;
  const curveTo = (nextX, nextY, bend = CARD.gapX / 2) => {
    route += `C${x + bend} ${y} ${nextX - Math.abs(bend)} ${nextY} ${nextX} ${nextY}`;
    [x, y] = [nextX, nextY];
  };
  for (const lane of lanes.slice(from.lane + 1, Math.max(to.lane, from.lane + 1))) {
    curveTo(lane[0].x, clearing(lane, y));
    route += `H${(x += CARD.width)}`;
  }
  if (to.lane <= from.lane) {
    const above = Math.min(from.y, to.y) - CARD.gapY / 2;
    route += `C${x + MARGIN} ${y} ${x + MARGIN} ${above} ${x} ${above}H${to.x - 6}`;
    [x, y] = [to.x - 6, above];
    curveTo(to.x - 6, endY, -MARGIN);
  } else {
    curveTo(to.x - 6, endY);
  }
  return { route, x: to.x, y: endY };
}
