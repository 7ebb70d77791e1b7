// The lines between cards. The browser has placed the cards, so they are measured.

const ARROW = 7;
const CLEARANCE = 8;
const LOOP = 22;
const HOPS_IN_A_LABEL = 5;

// The row of a place's column, along a path where that is drawn. Else the head of its table's card.
const anchorFinder = (view, anchors) => (place) =>
  (view.start.column && anchors.get(place.column)) || anchors.get(place.table);

// Steps between the same two rows share a line. Without a chosen column, lines join whole tables.
function linesOf(view, anchors) {
  const anchorOf = anchorFinder(view, anchors);
  const drawn = distinct(view.answers.flatMap((answer) => answer.steps)).filter(
    (step) => anchorOf(step.source) && anchorOf(step.target) && anchorOf(step.source) !== anchorOf(step.target),
  );
  return [...groupBy(drawn, (step) => anchorOf(step.source))].flatMap(([from, own]) =>
    [...groupBy(own, (step) => anchorOf(step.target))].map(([to, shared]) => {
      const shown = view.start.column ? shared : tableStepsOf(shared);
      // Along a column's path a line shows how the value passes, and between tables its evidence.
      const style = (view.start.column ? mannerOf(shown) : evidenceOf(shown)) ?? "UNKNOWN";
      return { from, to, label: labelOf(shown), style };
    }),
  );
}

function labelOf(shared) {
  const hops = hopsOf(shared);
  const lines = hops
    .slice(0, HOPS_IN_A_LABEL)
    .map((hop) => `${shortName(hop[0].source)} → ${shortName(hop[0].target)}: ${describeHop(hop)}`);
  const rest = hops.length - lines.length;
  return phrase([...lines, rest > 0 && `and ${number(rest)} more`], "\n");
}

function linesFromShards(view, anchors) {
  const anchorOf = anchorFinder(view, anchors);
  const drawn = view.answers.flatMap((answer) => answer.shards).filter(anchorOf);
  return drawn.map((shard) => ({
    from: anchorOf(shard),
    to: anchorOf(view.start),
    label: `${view.start.table.label} matches ${shard.table.label}`,
    style: "FAINT",
  }));
}

function linesToBundle(bundle, view, anchors) {
  return bundle.parents.map((parent) => {
    const ends = [
      (parent === view.start.table && anchors.get(view.start.column)) || anchors.get(parent),
      anchors.get(bundle),
    ];
    const [from, to] = bundle.direction === "down" ? ends : ends.reverse();
    return { from, to, label: `${parent.label} leads to tables that are not drawn`, style: "FAINT" };
  });
}

// The height nearest to `y` at which a line passes a lane without going behind a card.
function clearing(cards, y) {
  const hit = cards.find((card) => y > card.top - CLEARANCE && y < card.bottom + CLEARANCE);
  return !hit ? y : y < (hit.top + hit.bottom) / 2 ? hit.top - CLEARANCE : hit.bottom + CLEARANCE;
}

// An SVG path from the right of one box to the left of another. In a cycle it runs backwards.
function routeOf(from, to, lanes) {
  let [x, y] = [from.right, from.middle];
  let route = `M${x} ${y}`;
  const curveTo = (nextX, nextY, bend = (nextX - x) / 2) => {
    route += `C${x + bend} ${y} ${nextX - Math.abs(bend)} ${nextY} ${nextX} ${nextY}`;
    [x, y] = [nextX, nextY];
  };
  if (to.left < from.right) {
    const crossed = lanes.filter(([card]) => card.right > to.left && card.left < from.right);
    const tops = crossed.length > 1 ? crossed.map(([card]) => card.top) : [from.cardTop, to.cardTop];
    const above = Math.min(...tops) - CLEARANCE;
    route += `C${x + LOOP} ${y} ${x + LOOP} ${above} ${x} ${above}H${to.left - ARROW}`;
    [x, y] = [to.left - ARROW, above];
    curveTo(x, to.middle, -LOOP);
    return route;
  }
  for (const cards of lanes.filter(([card]) => card.left > from.right && card.right < to.left)) {
    curveTo(cards[0].left, clearing(cards, y));
    route += `H${(x = cards[0].right)}`;
  }
  curveTo(to.left - ARROW + 1, to.middle);
  return route;
}

function drawLines(canvas, lines, isPath) {
  const origin = canvas.getBoundingClientRect();
  const boxOf = (element) => {
    const box = element.getBoundingClientRect();
    const [top, bottom] = [box.top - origin.top, box.bottom - origin.top];
    const cardTop = element.closest(".card").getBoundingClientRect().top - origin.top;
    return {
      left: box.left - origin.left,
      right: box.right - origin.left,
      top,
      bottom,
      middle: (top + bottom) / 2,
      cardTop,
    };
  };
  const lanes = [...canvas.querySelectorAll(".lane")].map((lane) => [...lane.children].map(boxOf));
  const draw = ({ from, to, label, style }) => {
    const end = boxOf(to);
    const route = routeOf(boxOf(from), end, lanes);
    const [x, y] = [end.left, end.middle];
    return svg(
      "g",
      { class: lineClass(style, isPath), role: "img", "aria-label": label },
      svg("title", {}, label),
      svg("path", { class: "reach", d: route }),
      svg("path", { d: route }),
      svg("polygon", { points: `${x},${y} ${x - ARROW},${y - 4} ${x - ARROW},${y + 4}` }),
    );
  };
  canvas.append(svg("svg", { role: "group", "aria-label": "Lines" }, lines.map(draw)));
}

const lineClass = (style, isPath) => classes("line", isPath && style !== "FAINT" && "lit", style.toLowerCase());

function legendOf(lines, isPath) {
  const words = { ...MANNERS, ...EVIDENCE };
  const styles = new Set(lines.map((line) => line.style));
  const sample = (style) =>
    svg("svg", { class: lineClass(style, isPath), width: 24, height: 8 }, svg("path", { d: "M1 4h22" }));
  return Object.keys(words)
    .filter((style) => styles.has(style))
    .map((style) => html("li", {}, sample(style), words[style]));
}
