// A formula in a narrow panel. Each line wraps under its own indentation.

const DEEPEST_INDENT = 8;

function formulaBlock(formula) {
  const lines = formula.split("\n").filter((line) => line.trim());
  const indentOf = (line) => line.search(/\S/);
  // SQL that is cut from the depths of a query keeps its steps of indentation, and not their width.
  const indents = distinct(lines.map(indentOf)).sort((a, b) => a - b);
  const draw = (line) => {
    const element = html("div", {}, worded(line.trim()));
    element.style.setProperty("--depth", Math.min(indents.indexOf(indentOf(line)), DEEPEST_INDENT));
    return element;
  };
  return html("div", { class: "formula", tabindex: 0 }, lines.map(draw));
}

// More than `name` or `alias.name` does.
const saysMoreThanItsName = ({ formula, name }) =>
  formula && formula.replace(/^\w+\./, "").toLowerCase() !== name.toLowerCase();
