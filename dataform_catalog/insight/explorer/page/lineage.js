// The graph of a table or column, and the lines of totals under it.

// Short lanes are centred on the first screenful, not on the tallest lane.
const BAND = 460;

function drawGraph(frame, view) {
  const anchors = new Map();
  const lanes = neighbourhood(view.start, view.answers);
  const card = (item, crowd) =>
    item.table ? tableCard(item.table, crowd, view, anchors) : bundleCard(item, anchors);
  const cardsOf = (lane) => lane.map((item) => card(item, lane.length));
  const elements = lanes.map((lane) => html("div", { class: "lane" }, cardsOf(lane)));
  const canvas = html("div", { class: "canvas", keydown: moveByArrow }, elements);
  // The graph is one tab stop, and the arrow keys move inside it.
  for (const element of canvas.querySelectorAll("a, button")) element.tabIndex = -1;
  (canvas.querySelector("[aria-current]") ?? canvas.querySelector(".focus .head")).tabIndex = 0;
  redraw(frame, canvas);
  // The page's policy forbids style attributes, but not styles set from script.
  canvas.style.setProperty("--band", `${Math.min(BAND, Math.max(...elements.map((lane) => lane.offsetHeight)))}px`);
  const bundles = lanes.flat().filter((item) => item.hidden);
  const toBundles = bundles.flatMap((bundle) => linesToBundle(bundle, view, anchors));
  const lines = [...toBundles, ...linesFromShards(view, anchors), ...linesOf(view, anchors)];
  drawLines(canvas, lines, Boolean(view.start.column));
  return { lines, bundles };
}

const stopsIn = (lane) => [...(lane?.querySelectorAll("a, button") ?? [])];

// The nearest row of a lane. From a lit row, the nearest that is lit too.
function nearestIn(lane, from) {
  const distance = (stop) => Math.abs(stop.getBoundingClientRect().top - from.getBoundingClientRect().top);
  const stops = stopsIn(lane).sort((a, b) => distance(a) - distance(b));
  return stops.find((stop) => from.matches(".lit") && stop.matches(".lit")) ?? stops[0];
}

function moveByArrow(event) {
  const [from, lane] = [event.target, event.target.closest(".lane")];
  const along = (step) => stopsIn(lane)[stopsIn(lane).indexOf(from) + step];
  const move = {
    ArrowUp: () => along(-1),
    ArrowDown: () => along(1),
    ArrowLeft: () => nearestIn(lane.previousElementSibling, from),
    ArrowRight: () => nearestIn(lane.nextElementSibling, from),
  }[event.key];
  if (!move || event.altKey || event.metaKey) return;
  event.preventDefault();
  const next = move();
  if (!next) return;
  for (const stop of event.currentTarget.querySelectorAll("[tabindex='0']")) stop.tabIndex = -1;
  next.tabIndex = 0;
  next.focus({ preventScroll: true });
  next.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function totalsLine(answer, view, bundles) {
  const { direction } = answer;
  const hidden = bundles.find((bundle) => bundle.direction === direction)?.hidden;
  if (view.start.process) return html("p", {}, readsOrWrites(answer));
  const button = (text, filter, tone) =>
    html("button", { class: tone, click: () => openList(direction, filter), "data-key": `${tone}:${direction}` }, text);
  return html(
    "p",
    { "data-direction": direction },
    html("strong", {}, direction === "up" ? "Upstream: " : "Downstream: "),
    answer.steps.length ? button(`${totalsOf(answer)}.`, {}, "totals") : `${totalsOf(answer)}.`,
    " ",
    hasGaps(answer) ? button(gapsInWords(answer), { gaps: "only" }, "gaps") : gapsInWords(answer),
    hidden && ` Not drawn: ${countedByKind(hidden)}.`,
  );
}

// Returns its element, and a function that draws a view in it.
function lineageBox() {
  const frame = html("div", { class: "frame" });
  const status = html("div", { role: "status" });
  const legend = html("ul", { class: "legend", "aria-hidden": "true" });
  const focusBox = () => frame.querySelector(".focus")?.getBoundingClientRect();

  // The table's own card stays where it is on the screen while its neighbours change.
  function draw(view) {
    const [before, top, hadFocus] = [focusBox(), frame.scrollTop, frame.contains(document.activeElement)];
    const { lines, bundles } = drawGraph(frame, view);
    if (hadFocus && !frame.contains(document.activeElement))
      frame.querySelector("[tabindex='0']").focus({ preventScroll: true });
    frame.scrollTop = top;
    if (before) frame.scrollLeft += focusBox().left - before.left;
    const totals = view.answers.map((answer) => totalsLine(answer, view, bundles));
    redraw(status, totals);
    const hint = view.start.columns?.length > 0 && html("li", {}, "Choose a column to light its path.");
    redraw(legend, hint, legendOf(lines, Boolean(view.start.column)));
  }

  // Centres the table's card in the frame, with the chosen column in sight. The page itself does not move.
  function centre() {
    const [box, card] = [frame.getBoundingClientRect(), focusBox()];
    frame.scrollLeft += card.left - box.left - (box.width - card.width) / 2;
    const row = (frame.querySelector("[aria-current]") ?? frame.querySelector(".focus .head")).getBoundingClientRect();
    if (row.top < box.top || row.bottom > box.bottom) frame.scrollTop += row.top - box.top - box.height / 2;
  }

  const element = html(
    "section",
    { class: "box lineage", "aria-label": "Lineage. The arrow keys move within it." },
    frame,
    html("footer", {}, status, legend),
  );
  return { element, draw, centre };
}
