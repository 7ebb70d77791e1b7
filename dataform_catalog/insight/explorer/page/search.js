// Finds tables, columns and nested fields by their names, descriptions and policy tags.

const EXCERPT = { before: 30, after: 60 };

// A name may be pasted from SQL, in quotes and with a comma or semicolon after it, or from `bq`, with a colon.
const wordsOf = (query) =>
  query
    .toLowerCase()
    .replace(/[`"]|\B'|'\B|[,;]\s*$/g, "")
    .split(/[\s:]+/)
    .filter(Boolean);

const ownName = (place) => (place.column ? place.name : place.label);

function describedAs({ description, tags = [], onlyDocumented = {} }) {
  const fields = Object.entries(onlyDocumented).map((entry) => entry.join(": "));
  return phrase([description, ...tags.map((tag) => `policy tag ${tag}`), ...fields], " · ");
}

// Places that hold every word: an exact name first, then a name's start, its middle, and the rest.
function search(words) {
  const ranks = Array.from({ length: 8 }, () => []);
  const last = lastPart(words.at(-1));
  for (const place of tables.flatMap(placesIn)) {
    place.text ??= [ownName(place), place.fullName, describedAs(place)].map((text) => text.toLowerCase());
    const [own, full, description] = place.text;
    if (!words.every((word) => full.includes(word) || description.includes(word))) continue;
    // A table's name alone does not bring up all of its columns.
    const isOwn = (word) => (lastPart(word) && own.includes(lastPart(word))) || description.includes(word);
    if (place.column && !words.some(isOwn)) continue;
    const rank = own === last ? 0 : own.startsWith(last) ? 1 : own.includes(last) ? 2 : 3;
    ranks[2 * rank + Number(Boolean(place.column))].push(place);
  }
  return ranks.flat();
}

function marked(text, words) {
  const parts = words.flatMap((word) => word.split(".")).filter(Boolean);
  if (!parts.length) return worded(text);
  const pattern = new RegExp(`(${parts.map((part) => part.replace(/[^\w\u0080-\uffff]/g, "\\$&")).join("|")})`, "i");
  return text.split(pattern).map((part, index) => (index % 2 ? html("mark", {}, part) : worded(part)));
}

// The stretch of its description that made a place match, if its own name does not show why.
function excerptOf(place, words) {
  const [own, , description] = place.text;
  const word = words.find((one) => !own.includes(lastPart(one)) && description.includes(one));
  if (!word) return null;
  const at = description.indexOf(word);
  const [start, end] = [Math.max(0, at - EXCERPT.before), at + word.length + EXCERPT.after];
  const [before, after] = [describedAs(place).slice(start, at), describedAs(place).slice(at, end)];
  return [
    start > 0 ? before.replace(/^\S*\s|^/, "…") : before,
    end < description.length ? after.replace(/\s\S*$|$/, "…") : after,
  ].join("");
}
