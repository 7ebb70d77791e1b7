// All that the page shows follows from its address, so Back and a shared link bring back the same view:
// #table=project.dataset.table&column=name.field&list=down&open=…

const address = () => new URLSearchParams(location.hash.slice(1));

// Within a table's page, the cards that are open stay open.
function hrefOf(place) {
  const [now, next] = [address(), new URLSearchParams({ table: place.table.name })];
  if (place.column) next.set("column", place.field);
  if (place.column && now.has("values")) next.set("values", "only");
  if (now.get("table") === place.table.name) {
    for (const key of now.getAll("open")) if (key.startsWith("card:")) next.append("open", key);
  }
  return `#${next}`;
}

const hrefOfDataset = (group) => `#${new URLSearchParams({ dataset: group })}`;

const linkTo = (place, text = place.fullName) =>
  html("a", { href: hrefOf(place), title: place.fullName }, worded(text));

// These changes take no step in the browser's history.
function changeAddress(edit) {
  const next = address();
  edit(next);
  history.replaceState(null, "", `#${next}`);
  dispatchEvent(new Event("viewchange"));
}

const setInAddress = (values) =>
  changeAddress((next) => {
    for (const [name, value] of Object.entries(values)) {
      if (value) next.set(name, value);
      else next.delete(name);
    }
  });

const timesOpened = (key) =>
  address()
    .getAll("open")
    .filter((one) => one === key).length;
const openOnce = (key) => changeAddress((next) => next.append("open", key));
const closeAll = (key) => changeAddress((next) => next.delete("open", key));

// Builds the first few items, and a button that shows `more` at a time.
function paged(key, items, build, first, more = 100) {
  const shown = items.slice(0, items.length === first + 1 ? first + 1 : first + more * timesOpened(key));
  const rest = items.length - shown.length;
  const attributes = { class: "rest", click: () => openOnce(key), "data-key": key };
  return [shown.map((item) => build(item)), rest > 0 && html("button", attributes, `${number(rest)} more`)];
}
