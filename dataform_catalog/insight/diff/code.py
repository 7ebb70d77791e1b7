"""What an action's code says, whatever its names resolve to."""

from collections.abc import Iterator

from dataform_catalog.dataform.snapshot import Action
from dataform_catalog.diagnostics import UNREAD_CODE, Code, Diagnostic
from dataform_catalog.names import FieldName, fold
from dataform_catalog.project.pipeline import ActionInstance
from dataform_catalog.sql import commands
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.reader import read_script
from dataform_catalog.sql.tokens import STRING, Tokens


def is_unchanged(old: Action, new: Action) -> bool:
    """Layout and comments aside."""
    return old.contents == new.contents and (old.scripts == new.scripts or _words(old) == _words(new))


def _words(action: Action) -> list[tuple[str, str]]:
    tokens = Tokens(action.sql or [""])
    return list(zip(tokens.keys, tokens.texts, strict=True))


def is_partitioned_alike(old: Action, new: Action) -> bool:
    """And clustered alike. Layout, case and backticks aside."""
    before, after = (
        [list(map(fold, Tokens([text]).texts)) for text in (action.partition_by or "", *action.cluster_by)]
        for action in (old, new)
    )
    return before == after


def hides_sources(gap: Diagnostic) -> bool:
    """A function that was not read does not: its arguments are traced."""
    return gap.code in UNREAD_CODE and not (gap.code is Code.ROUTINE_NOT_ANALYZED and gap.target)


def circumstances(action: Action) -> list[object]:
    """What bears on its tables and is in no formula: a branch's condition, the files of a load, a default."""
    found: list[object] = []
    for node in s.walk(read_script(action.operations)):
        if isinstance(node, commands.Block):
            found += node.heads
        elif isinstance(node, commands.Create):
            found += [*node.defaults, *([node.options] if "uris" in node.options else ())]
    return found


def mentions(action: Action, name: str) -> bool:
    """In doubt, as for a notebook, it does."""
    words = (text for key, text in _words(action) if key != STRING)
    return action.contents is not None or fold(name) in map(fold, words)


def names_unqualified(action: Action, name: str) -> bool:
    paths = (node for node in s.walk(read_script(action.sql)) if isinstance(node, s.Path))
    return action.contents is not None or any(fold(path.parts[0]) == fold(name) for path in paths)


def asks_only_of(instance: ActionInstance, name: FieldName) -> bool:
    """Whether a SELECT from the table alone names the column, as in `SELECT MAX(day) FROM table`."""
    key = fold(name.path[0])
    for node in s.walk(read_script(instance.action.sql)):
        match node:
            case s.Select(source=[s.Join(s.Path() as table)]) if instance.table_named(table) == name.table:
                parts = (part for item in node.items for part in s.walk(item))
                if any(isinstance(part, s.Path) and fold(part.parts[0]) == key for part in parts):
                    return True
    return False


def created_keys(instance: ActionInstance) -> Iterator[tuple[FieldName, str]]:
    """The partition and cluster columns of the tables that it creates, each with its role."""
    for statement in commands.simple_statements(read_script(instance.action.sql)):
        if isinstance(statement, commands.Create) and (table := instance.table_named(statement.table)):
            for role, keys in (("partition", statement.partition), ("cluster", statement.cluster)):
                paths = (node for node in s.walk(keys) if isinstance(node, s.Path))
                yield from ((FieldName(table, tuple(path.parts)), role) for path in paths)


def left_out_of_stars(action: Action) -> set[str]:
    """The folded names in EXCEPT and REPLACE."""
    stars = (node for node in s.walk(read_script(action.sql)) if isinstance(node, s.Star))
    return {
        fold(name or "") for star in stars for name in (*star.dropped, *(one.name for one in star.replaced))
    }
