// Shows the page that the address names, and handles the keys that work everywhere.

const main = document.querySelector("main");
let page = null;

function route() {
  const table = tablesByName.get(address().get("table"));
  const subject = table ?? address().get("dataset") ?? "";
  const hadFocus = main.contains(document.activeElement);
  const wasInGraph = document.activeElement.closest(".canvas");
  if (subject !== page?.subject) {
    page = table ? tablePage(table) : overviewPage(subject);
    redraw(main, page.elements);
    showInSidebar(table);
    scrollTo(0, 0);
  }
  document.title = phrase([page.update(), "Dataform catalog"]);
  if (hadFocus && !main.contains(document.activeElement)) {
    ((wasInGraph && main.querySelector(".canvas [tabindex='0']")) || main).focus({ preventScroll: true });
  }
}

// The browser would scroll before the page is drawn, so each step in its history keeps its own positions.
const scrollers = () => [document.scrollingElement, ...main.querySelectorAll(".panel, .frame")];

function saveScrolling() {
  const positions = scrollers().map((element) => [element.scrollLeft, element.scrollTop]);
  history.replaceState(positions, "");
}

function restoreScrolling() {
  history.state?.forEach((position, index) => scrollers()[index]?.scrollTo(...position));
}

function onShortcut(event) {
  if (event.key === "/" && event.target !== input && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    input.focus();
    input.select();
  } else if (event.key === "Escape" && event.target.closest(".sidebar")) {
    searchFor("");
  } else if (event.key === "Escape" && page.subject.table) {
    location.hash = hrefOf(page.subject);
  }
}

history.scrollRestoration = "manual";
document.getElementById("skip").addEventListener("click", () => main.focus());
document.addEventListener("keydown", onShortcut);
document.addEventListener("click", (event) => event.target.closest("a") && saveScrolling());
addEventListener("hashchange", route);
addEventListener("hashchange", restoreScrolling);
addEventListener("viewchange", route);
route();
