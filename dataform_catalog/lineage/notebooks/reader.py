"""Lineage of a Jupyter notebook. Its cells are parsed, in order, and never run."""

import ast
import json
import re
import textwrap
import warnings
from collections.abc import Iterator

from dataform_catalog.diagnostics import Code
from dataform_catalog.lineage.notebooks.jobs import Jobs
from dataform_catalog.lineage.notebooks.python_cells import PythonCells
from dataform_catalog.lineage.notebooks.python_expressions import TooIntricateError
from dataform_catalog.lineage.notebooks.python_text import field_names
from dataform_catalog.lineage.notebooks.python_values import Thing, Value
from dataform_catalog.lineage.result import Routines, Tables, Trace

# Loops and calls are followed, so a short cell could ask for endless work.
_STEPS_PER_NOTEBOOK = 50_000
_STEPS_PER_CHARACTER = 10

_PYTHON_MAGICS = frozenset({"time", "timeit", "capture", "prun"})
_INERT_MAGICS = frozenset(
    {"html", "HTML", "markdown", "latex", "svg", "javascript", "js", "writefile", "file"}
)
_SWITCHES = frozenset(
    {"--dry_run", "--use_legacy_sql", "--no_query_cache", "--use_bqstorage_api", "--use_rest_api"}
    | {"--verbose", "--graph", "--pyformat"}
)

_CELL_MAGIC = re.compile(r"(?:[ \t]*+(?:#.*+)?\n)*+[ \t]*%%(\w+)(.*)\n?")
_MAGIC_LINE = re.compile(
    r"(?P<indent>[ \t]*+)(?P<assigned>\w[\w, ]*+= *+(?=[!%]))?"
    r"(?P<command>(?:[!%?]|(?:pip|conda) +[a-z]+ |[\w.]++\?)(?:\\\n|.)*+)(?:\n|\Z)"
)
_TIMED = re.compile(r"([ \t]*+(?:\w[\w, ]*+= *+)?)%time +")
_PYTHON_TOKEN = re.compile(
    r"""('''|\"\"\")(?:\\.|[^\\])*?(?:\1|\Z)|(['"])(?:\\.|[^\\\n])*?(?:\2|$)|#[^\n]*|\\\n|[][(){}\n]""",
    re.DOTALL | re.MULTILINE,
)
_RUNS_UNSEEN_CODE = re.compile(r"%(?:run|sql|bigquery)\s|!.*\bbq\s.*\b(?:query|load|cp|extract)\s", re.DOTALL)
_OPTION_WORD = re.compile(r"""(?:"[^"]*+"|'[^']*+'|\S)++""")
_VARIABLE = re.compile(r"\$\{(\w+)\}|\$([^\W\d]\w*)|\{([^{}]*)\}")
_ASSIGNED_NAMES = re.compile(
    r"^[ \t]*+([^=\n#'\"(]*+)=(?!=)|\b(?:as|for|def|import) +([\w, ]+)", re.MULTILINE
)


def trace_notebook(
    contents: str,
    tables: Tables,
    *,
    default_project: str,
    max_sql_bytes: int,
    formulas: bool = False,
    routines: Routines | None = None,
) -> Trace:
    """`contents` is the notebook's JSON. Whatever cannot be followed costs its own cell, with a gap."""
    jobs = Jobs(tables, default_project, max_sql_bytes, formulas, routines)
    reader = _Reader(jobs, max_sql_bytes)
    jobs.place = "The notebook"
    for number, source in _code_cells(contents, jobs):
        jobs.place = f"Cell {number}"
        reader.read(source)
    return jobs.trace()


def _code_cells(contents: str, jobs: Jobs) -> Iterator[tuple[int, object]]:
    try:
        notebook = json.loads(contents.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        notebook = None
    match notebook:
        case {"metadata": {"kernelspec": {"language": str(language)}}} | {
            "metadata": {"language_info": {"name": str(language)}}
        } if not language.lower().startswith("python"):
            jobs.gap(Code.NOTEBOOK_NOT_ANALYZED, "Its language is not Python, the only one that is traced.")
        case {"cells": list(cells)}:
            for number, cell in enumerate(cells, start=1):
                match cell:
                    case {"cell_type": "markdown" | "raw"}:
                        pass
                    case {"source": [*lines]} if all(isinstance(line, str) for line in lines):
                        yield number, "".join(lines)
                    case _:
                        yield number, cell.get("source", "") if isinstance(cell, dict) else None
        case _:
            jobs.gap(
                Code.NOTEBOOK_NOT_ANALYZED, "It is not a Jupyter notebook's JSON. Open it and save it again."
            )


class _Reader:
    def __init__(self, jobs: Jobs, max_sql_bytes: int) -> None:
        self._jobs = jobs
        self._max_bytes = max_sql_bytes
        self._python = PythonCells(jobs, max_sql_bytes)
        self._python.steps_left = _STEPS_PER_NOTEBOOK

    def read(self, source: object) -> None:
        self._python.begin_cell()
        if not isinstance(source, str):
            self._skip("", "It holds no text. Open the notebook and save it again.")
            return
        source = source.replace("\r\n", "\n")
        while (magic := _CELL_MAGIC.match(source)) and magic[1] in _PYTHON_MAGICS:
            source = source[magic.end() :]
        if not magic:
            self._python_cell(source)
        elif magic[1] == "bigquery":
            self._bigquery_cell(magic[2], source[magic.end() :].strip())
        elif magic[1] not in _INERT_MAGICS:
            self._python.forget(re.findall(r"\w+", magic[2])[:1])
            self._skip("", "It is in a language other than Python and %%bigquery, the two that are traced.")

    def _skip(self, source: str, why: str) -> None:
        self._jobs.gap(Code.NOTEBOOK_NOT_ANALYZED, why)
        # A constant that this cell may replace is no longer known.
        targets = " ".join(" ".join(groups) for groups in _ASSIGNED_NAMES.findall(source))
        self._python.forget(re.findall(r"\w+", targets))

    def _python_cell(self, source: str) -> None:
        if len(source) > self._max_bytes:
            self._skip(source, "It is longer than limits.maxSqlBytes. Split it, or raise the limit.")
            return
        self._python.steps_left = max(self._python.steps_left, 0) + _STEPS_PER_CHARACTER * len(source)
        try:
            with warnings.catch_warnings(action="ignore"):  # They would print the notebook's code.
                cell = ast.parse(textwrap.dedent("".join(self._without_magics(source))))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            self._skip(source, "It cannot be parsed as Python. Check that it runs.")
            return
        try:
            self._python.run(cell)
        except (TooIntricateError, RecursionError):
            self._skip(
                source, "Its loops, calls or nesting are too intricate to follow to the end. Split it."
            )

    def _without_magics(self, source: str) -> Iterator[str]:
        """Only a statement can be a magic: a line within brackets or a string may start with `%` too."""
        start = 0
        while start < len(source):
            if timed := _TIMED.match(source, start):
                yield timed[1]
                start = timed.end()
            if magic := _MAGIC_LINE.match(source, start):
                if _RUNS_UNSEEN_CODE.match(magic["command"][:1000]):
                    self._skip("", "A magic or shell command runs code that is not traced. Use %%bigquery.")
                yield f"{magic['indent']}{magic['assigned'] or ''}...\n"
                start = magic.end()
            else:
                end = _end_of_statement(source, start)
                yield source[start:end]
                start = end

    def _bigquery_cell(self, line: str, body: str) -> None:
        options = _options(line)
        variable = options.get("", "")
        result = Thing()
        if "--use_legacy_sql" in options:
            self._jobs.gap(Code.SQL_NOT_ANALYZED, "Legacy SQL is not traced. Rewrite it in GoogleSQL.")
        elif "--dry_run" not in options and body:
            sql: Value = self._expanded(body) if re.fullmatch(r"\$\w+", body) else body
            if "--pyformat" in options and isinstance(sql, str):
                sql = self._python.text.format(sql, {n: self._python.look_up(n) for n in field_names(sql)})
            project = self._expanded(options.get("--project")) or self._python.libraries.setting(
                "bigquery_magics.context.project", "google.cloud.bigquery.magics.context.project"
            )
            result = self._jobs.query_or_read(
                sql, project, self._expanded(options.get("--destination_table"))
            )
        self._python.bind(variable or "_", result)

    def _expanded(self, word: str | None) -> Value:
        """IPython fills in `$name` and `{name}`."""
        if word is None:
            return None
        pieces: list[Value] = []
        end = 0
        for variable in _VARIABLE.finditer(word):
            value = self._python.look_up("".join(variable.groups("")))
            pieces += [word[end : variable.start()], self._python.text.field(value, None, "")]
            end = variable.end()
        return self._python.text.concatenate([*pieces, word[end:]]) or Thing()


def _end_of_statement(source: str, start: int) -> int:
    depth = 0
    for token in _PYTHON_TOKEN.finditer(source, start):
        if token[0] == "\n" and depth <= 0:
            return token.end()
        depth += (token[0] in "([{") - (token[0] in ")]}")
    return len(source)


def _options(line: str) -> dict[str, str]:
    """The options of `%%bigquery`. The variable for its result is under the empty name."""
    options = {}
    pending, depth = "", 0
    for word in _OPTION_WORD.findall(line):
        if depth <= 0 and word.startswith("--"):
            name, has_value, value = word.partition("=")
            options[name] = value.strip("'\"")
            pending = "" if has_value or name in _SWITCHES else name
        elif depth <= 0:
            options[pending] = word.strip("'\"")
            pending = ""
        # The value of --params is a dict, with spaces in it.
        bare = re.sub(r""""[^"]*"|'[^']*'""", "", word)
        depth += bare.count("{") - bare.count("}")
    return options
