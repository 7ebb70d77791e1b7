// Draws a table's neighbourhood, with the path of the chosen column lit.

const HOW = {
  IDENTITY: "copied",
  TRANSFORMATION: "transformed",
  AGGREGATION: "aggregated",
  FILTER: "filter or join",
  UNTRACED: "perhaps carried",
};

function kindOf(table) {
  const kind = table.properties.dataformRelationType;
  return kind === "DECLARATION" ? "source" : (kind ?? table.type ?? "table").replace("DATAFORM_", "");
}

function toneOf(table) {
  const kind = kindOf(table);
  return !table.holdsData ? "process" : kind === "source" ? "source" : kind.includes("VIEW") ? "view" : "table";
}

const kindLabel = (table) => kindOf(table).replaceAll("_", " ").toLowerCase();

const dot = (table) => html("span", { class: `dot ${toneOf(table)}`, "aria-hidden": "true" });

// The policy forbids style attributes, but not styles set from script.
function placed(element, sizes) {
  for (const [name, value] of Object.entries(sizes)) element.style[name] = `${value}px`;
  return element;
}

function columnLink(column, path, place, ...children) {
  const isChosen = column === path?.column;
  const attributes = {
    href: hrefOf(isChosen ? column.table : column),
    class: classes("column", path?.columns.has(column) && "lit"),
    "aria-current": isChosen && "true",
    "data-key": `${place}:${column.key}`,
  };
  return html("a", attributes, ...children);
}

// Where there is room for only one, the dataset says more than the project.
function placeOf(table) {
  const dataset = table.group.split(".").at(-1);
  return table.group.length > 38 && dataset !== table.group ? `… ${dataset}` : table.group;
}

function drawCard(card, view, path, litTables) {
  const { table, rows } = card;
  const isOpened = view.opened.has(table);
  const toggle = () => view.change(() => (isOpened ? view.opened.delete(table) : view.opened.add(table)));
  const element = html(
    "div",
    {
      class: classes("card", table === view.table && "focus", path && !litTables.has(table) && "aside"),
      role: "group",
      "aria-label": table.name,
    },
    html(
      "a",
      { class: "head", href: hrefOf(table), title: table.name, "data-key": `graph:${table.key}` },
      html("strong", {}, dot(table), html("span", {}, table.label)),
      html("small", {}, table.group ? placeOf(table) : kindLabel(table)),
    ),
    rows.map((column) =>
      columnLink(
        column,
        path,
        "graph",
        html("span", { title: column.name }, column.name),
        html("small", {}, column.type?.split("<")[0]),
      ),
    ),
    card.hasToggle &&
      html(
        "button",
        { class: "column", click: toggle, "aria-expanded": `${isOpened}`, "data-key": `rows:${table.key}` },
        isOpened ? "Show fewer" : counted(table.columns.length - rows.length, rows.length ? "more column" : "column"),
      ),
  );
  return placed(element, { left: card.x, top: card.y, height: card.height });
}

function drawCut(cut, view) {
  const showMore = () =>
    view.change(() => view.moreCards.set(cut.rank, (view.moreCards.get(cut.rank) ?? 0) + CARDS.more));
  const attributes = { class: "more", click: showMore, "data-key": `more:${cut.rank}` };
  const button = html("button", attributes, `${number(cut.count)} more ${cut.direction}stream`);
  return placed(button, { left: cut.x, top: cut.y });
}

function drawLink(link, layout, isLit) {
  const { route, x, y } = routeOf(link, layout);
  return svg(
    "g",
    { class: classes("link", isLit && "lit", Object.hasOwn(HOW, link.how) && link.how.toLowerCase()) },
    svg("path", { d: route }),
    svg("polygon", { points: `${x},${y} ${x - 7},${y - 4} ${x - 7},${y + 4}` }),
  );
}

// Up and down stay in a lane; left and right go to the nearest row of the next, a lit one first.
function moveByArrow(event) {
  const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if (!step || event.altKey || event.metaKey) return;
  const here = event.target.getBoundingClientRect();
  let best = { cost: Infinity };
  for (const element of event.currentTarget.querySelectorAll("a, button")) {
    const box = element.getBoundingClientRect();
    const lanes = Math.round((box.left - here.left) / (CARD.width + CARD.gapX));
    const down = box.top - here.top;
    if (step[0] ? lanes * step[0] <= 0 : lanes || down * step[1] <= 0) continue;
    const leavesPath = step[0] && event.target.matches(".lit") && !element.matches(".lit");
    const cost = Math.abs(lanes) * 1e8 + (leavesPath ? 1e6 : 0) + Math.abs(down);
    if (cost < best.cost) best = { cost, element };
  }
  event.preventDefault();
  if (best.element) {
    event.target.tabIndex = -1;
    best.element.tabIndex = 0;
    best.element.focus();
  }
}

function drawLineage(view, path) {
  const layout = layOut(view, path);
  const { cards, items, width, height } = layout;
  const isDrawn = (link) => cards.has(link.source.table) && cards.has(link.target.table);
  const lit = [...(path?.links ?? [])].filter(isDrawn);
  const litTables = new Set([view.table, ...lit.flatMap((link) => [link.source.table, link.target.table])]);
  const isBesidePath = (link) => !litTables.has(link.source) || !litTables.has(link.target);
  const plain = [...cards.keys()].flatMap((table) => table.down).filter(isDrawn).filter(isBesidePath);
  const canvas = html(
    "div",
    { class: "canvas", keydown: moveByArrow },
    svg(
      "svg",
      { width, height, "aria-hidden": "true" },
      plain.map((link) => drawLink(link, layout, false)),
      lit.map((link) => drawLink(link, layout, true)),
    ),
    items.map((item) => (item.table ? drawCard(item, view, path, litTables) : drawCut(item, view))),
  );
  // The graph is one tab stop, and the arrow keys move inside it.
  for (const element of canvas.querySelectorAll("a, button")) element.tabIndex = -1;
  (canvas.querySelector("[aria-current]") ?? canvas.querySelector(".focus .head")).tabIndex = 0;
  return placed(canvas, { width, height });
}

function describePath(path) {
  if (!path) return "Choose a column to light its path.";
  const [filtered, untraced] = ["FILTER", "UNTRACED"].map(
    (how) => new Set(path.filters.filter((link) => link.how === how).map((link) => link.target)).size,
  );
  return [
    html("strong", {}, path.column.name),
    ` comes from ${counted(path.up.size - 1, "column")} and feeds ${counted(path.down.size - 1, "column")}`,
    filtered ? `; it filters or joins ${counted(filtered, "table")}.` : ".",
    untraced > 0 && ` It is perhaps carried into ${counted(untraced, "table")} that could not be traced.`,
  ];
}

function drawLegend(path) {
  const isShown = ([how]) => how !== "UNTRACED" || path?.filters.some((link) => link.how === how);
  const entry = ([how, label]) =>
    html(
      "li",
      {},
      svg("svg", { class: `link lit ${how.toLowerCase()}`, width: 22, height: 8 }, svg("path", { d: "M1 4h20" })),
      label,
    );
  return Object.entries(HOW).filter(isShown).map(entry);
}
