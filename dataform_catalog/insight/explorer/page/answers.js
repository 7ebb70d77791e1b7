// What `impact` answers for a place. Its rules are in the moves, so this only adds them up.

const DIRECTIONS = ["up", "down"];

function answerFor(start, direction, valuesOnly) {
  if (start.process) return answerForProcess(start, direction);
  const shards = direction === "up" ? shardsOf(start) : [];
  const seen = new Set([start, ...shards].flatMap((place) => (place.column ? place : [place, ...place.columns])));
  const [taken, moves] = [new Set(), new Map()];
  for (const place of seen) {
    moves.set(place, moveAt(place, direction));
    for (const step of moves.get(place).steps) {
      if (valuesOnly && !step.carries) continue;
      taken.add(step);
      if (step.leadsOn) seen.add(farEnd(step, direction));
    }
  }
  // A table that is followed as a whole speaks for its columns.
  const met = [...moves].filter(([place]) => !place.column || !seen.has(place.table));
  const metGaps = met.flatMap(([place, move]) => move.gaps.map((gap) => ({ gap, at: place.table })));
  const { anywhere, elsewhere } = data.unplacedGaps[direction];
  const unplaced = (indexes) => indexes.map((index) => ({ gap: gaps[index] }));
  const onTheWay = mergedGaps([...metGaps, ...unplaced(anywhere)]);
  const keys = new Set(onTheWay.map((gap) => gap.key));
  return {
    ...totalled(direction, [...taken]),
    shards: shards.filter((shard) => moves.get(shard).steps.length),
    checks: distinct(met.flatMap(([, move]) => move.checks)),
    gaps: onTheWay,
    gapsElsewhere: mergedGaps(unplaced(elsewhere)).filter((gap) => !keys.has(gap.key)),
  };
}

function answerForProcess(table, direction) {
  const taken = table.process[direction].map((index) => steps[index]);
  return { ...totalled(direction, taken), gaps: gapsOf(table.name) };
}

// Tables and columns come nearest first.
function totalled(direction, taken) {
  const leaving = taken.filter((step) => step.target.column || step.source.table !== step.target.table);
  const reached = distinct(leaving.map((step) => farEnd(step, direction)));
  return {
    direction,
    steps: taken,
    tables: distinct(reached.map((place) => place.table)),
    columns: distinct(reached.map((place) => place.column).filter(Boolean)),
    actions: distinct(taken.map((step) => step.action).filter(Boolean)),
    shards: [],
    checks: [],
    gaps: [],
    gapsElsewhere: [],
  };
}

// One for each action and code, with the tables where it was met and those that it is about.
function mergedGaps(met) {
  const groups = groupBy(met, ({ gap }) => JSON.stringify([gap.subject, gap.code, gap.action]));
  return [...groups].map(([key, same]) => ({
    ...same[0].gap,
    key,
    at: distinct(same.map((one) => one.at).filter(Boolean)),
    about: distinct(same.flatMap((one) => one.gap.about ?? [])),
  }));
}

// A hop is all the steps between the same two places.
const hopsOf = (some) => [...groupBy(some, (step) => `${step.source.index} ${step.target.index}`).values()];

// A table's own steps speak for those of its columns.
function tableStepsOf(some) {
  const wholes = some.filter((step) => !step.source.column);
  return wholes.length ? wholes : some;
}

// The gaps of actions, wherever they lie.
const allGaps = mergedGaps(data.ownGaps.map((index) => ({ gap: gaps[index] })));
const gapsBySubject = groupBy(allGaps, (gap) => gap.subject);
const gapsOf = (name) => gapsBySubject.get(name) ?? [];
