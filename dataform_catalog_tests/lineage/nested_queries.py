"""Random queries and scripts over nested tables. Every leaf is an INT64, so that only shapes must agree.

A type is None for a leaf, a list of one for an array, and a dict for a struct.
"""

import random
from itertools import count

POINT, SWAPPED = {"x": None, "y": None}, {"y": None, "x": None}
COLUMNS = {
    "d.one": {
        "a": None,
        "p": POINT,
        "s": {"x": None, "q": SWAPPED},
        "l": [{"k": None, "v": POINT}],
        "n": [None],
    },
    "d.two": {
        "b": None,
        "p": SWAPPED,
        "t": {"q": None, "x": POINT},
        "m": [POINT],
        "o": {"l": [{"y": None, "w": [SWAPPED]}]},
    },
}
NAMES = ("x", "y", "q", "k", "v")


def spelled(type_):
    if isinstance(type_, dict):
        return f"STRUCT<{', '.join(f'{name} {spelled(inner)}' for name, inner in type_.items())}>"
    return f"ARRAY<{spelled(type_[0])}>" if type_ else "INT64"


TABLES = {
    f"acme-analytics.{table}": [{"name": name, "type": spelled(type_)} for name, type_ in columns.items()]
    for table, columns in COLUMNS.items()
}


def paths(sql, type_):
    """A value, and every field below it."""
    yield sql, type_
    for name, inner in type_.items() if isinstance(type_, dict) else ():
        yield from paths(f"{sql}.{name}", inner)


class Generator:
    """Each method gives SQL and its type. `seen` lists the paths in scope, each with its type."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), count()
        self.tables = dict(COLUMNS)

    def name(self):
        return f"n{next(self.numbers)}"

    def renamed(self, type_):
        if isinstance(type_, dict):
            names = self.random.sample(NAMES, len(type_)) if len(type_) <= len(NAMES) else type_
            return dict(zip(names, map(self.renamed, type_.values()), strict=True))
        return type_ and [self.renamed(type_[0])]

    def like(self, type_, seen):
        """SQL for a value of the same shape, whose fields may have other names."""
        same = [sql for sql, other in seen if _shape(other) == _shape(type_)]
        if same and (not type_ or self.random.random() < 0.7):
            return self.random.choice(same)
        if isinstance(type_, dict):
            fields = [f"{self.like(inner, seen)} AS {name}" for name, inner in self.renamed(type_).items()]
            return self.random.choice(("STRUCT({})", "(SELECT AS STRUCT {})")).format(", ".join(fields))
        return f"CAST([{self.like(type_[0], seen)}] AS {spelled(type_)})" if type_ else "1"

    def value(self, seen, depth):
        if depth <= 0:
            return self.random.choice(seen)
        sql, type_ = self.value(seen, depth - self.random.choice((1, 1, 2)))
        other, key, new = self.like(type_, seen), self.like(None, seen), self.renamed(type_)
        more, more_type = self.random.choice(seen)
        name = self.name()
        forms = [
            (f"IF({key} > 0, {sql}, {other})", type_),
            (f"CASE {key} WHEN 0 THEN NULL WHEN 1 THEN {sql} ELSE {other} END", type_),
            (f"COALESCE({sql}, {other})", type_),
            (f"CAST({sql} AS {spelled(new)})", new),
            (f"STRUCT({sql} AS y, {more} AS x)", {"y": type_, "x": more_type}),
            (f"STRUCT<q {spelled(new)}, v INT64>({sql}, {key})", {"q": new, "v": None}),
            (f"(SELECT AS STRUCT {more} AS k, {sql} AS q)", {"k": more_type, "q": type_}),
            (f"WITH({name} AS {sql}, {name})", type_),
            (f"LENGTH(TO_JSON_STRING({sql}))", None),
        ]
        if isinstance(type_, list):
            forms += self._of_array(sql, type_, seen, depth) * 3
        else:
            forms += [
                (f"[{sql}, {other}]", [type_]),
                (f"ARRAY(SELECT {sql} UNION ALL SELECT {other})", [type_]),
            ]
        if isinstance(type_, dict):
            field, inner = self.random.choice(list(type_.items()))
            forms += [(f"({sql}).{field}", inner)] * 4
            forms.append(
                (f"(SELECT AS STRUCT ({sql}).* REPLACE ({more} AS {field}))", type_ | {field: more_type})
            )
        return self.random.choice(forms)

    def _of_array(self, sql, type_, seen, depth):
        name, key = self.name(), self.like(None, seen)
        item, item_type = self.value([*paths(name, type_[0])] * 5 + seen, depth - 1)
        source = f"FROM UNNEST({sql}) {name}"
        return [
            (f"({sql})[SAFE_OFFSET({key})]", type_[0]),
            (f"ARRAY_CONCAT({sql}, CAST({self.like(type_, seen)} AS {spelled(type_)}))", type_),
            (f"ARRAY(SELECT AS STRUCT {item} AS v, {key} AS k {source})", [{"v": item_type, "k": None}]),
            (f"(SELECT {item} {source} WHERE {key} = 1)", item_type),
        ]

    def source(self, depth):
        """A FROM clause, and what is seen in it."""
        clauses, seen = [], []
        for _ in range(self.random.choice((1, 1, 2))):
            name = self.name()
            sql, columns = self.random.choice(list(self.tables.items())[-3:])
            if depth > 0 and self.random.random() < 0.6:
                sql, columns = self.query(depth - 1)
                sql = f"({sql})"
            clauses.append(f"{sql} {name}")
            seen += paths(name, columns)
        for _ in range(2):
            arrays = [pair for pair in seen if isinstance(pair[1], list)]
            if arrays and self.random.random() < 0.4:
                (sql, type_), name = self.random.choice(arrays), self.name()
                clauses.append(self.random.choice((f"UNNEST({sql}) {name}", f"{sql} {name}")))
                seen += paths(name, type_[0])
        return ", ".join(clauses), seen

    def _item(self, seen, is_grouped):
        sql, type_ = self.value(seen, self.random.randrange(4))
        key = self.like(None, seen)
        if is_grouped:
            forms = [(f"ANY_VALUE({sql})", type_), (f"ANY_VALUE({sql} HAVING MAX {key})", type_)]
            if isinstance(type_, list):
                return self.random.choice([*forms, (f"ARRAY_CONCAT_AGG({sql})", type_)])
            ordered = f"ARRAY_AGG({sql} ORDER BY {key})"
            return self.random.choice([*forms, (ordered, [type_]), (f"{ordered}[OFFSET(0)]", type_)])
        return self.random.choice([(sql, type_)] * 5 + [(f"LAG({sql}) OVER (ORDER BY {key})", type_)])

    def query(self, depth):
        source, seen = self.source(depth)
        is_grouped, items, columns = self.random.random() < 0.25, [], {}
        structs = [pair for pair in seen if isinstance(pair[1], dict)]
        if not is_grouped and self.random.random() < 0.3:
            sql, columns = self.random.choice(structs)
            items.append(f"{sql}.*")
        for name in (self.name() for _ in range(self.random.randint(1, 2))):
            sql, type_ = self._item(seen, is_grouped)
            items.append(f"{sql} AS {name}")
            columns = columns | {name: type_}
        sql = f"SELECT {', '.join(items)} FROM {source}"
        if self.random.random() < 0.3:
            sql += f" UNION ALL {self._branch(columns)}"
        return sql, columns

    def _branch(self, columns):
        source, seen = self.source(0)
        return f"SELECT {', '.join(self.like(type_, seen) for type_ in columns.values())} FROM {source}"

    def script(self):
        """Fills a temp table, changes it, and stores a query of it."""
        sql, columns = self.query(0)
        source, seen = self.source(0)
        place, type_ = self.random.choice(list(paths("tmp", columns))[1:])
        changes = [
            f"INSERT tmp {self._branch(columns)}",
            f"UPDATE tmp SET {place} = {self.like(type_, seen)} FROM {source} WHERE TRUE",
        ]
        self.tables = {"tmp": columns}
        last = f"CREATE TABLE out.result AS {self.query(0)[0]}"
        return ";\n".join([f"CREATE TEMP TABLE tmp AS {sql}", *self.random.sample(changes, 2), last])


def _shape(type_):
    return tuple(map(_shape, type_.values())) if isinstance(type_, dict) else type_ and [_shape(type_[0])]


def generated_case(seed):
    """A lineage case without its labels. One in four is a script."""
    generator = Generator(seed)
    case = {"id": f"generated-{seed}", "tables": TABLES}
    if seed % 4 == 0:
        return case | {"kind": "script", "sql": generator.script()}
    sql = generator.query(seed % 3)[0]
    return case | {"kind": "select", "sql": sql, "target": "acme-analytics.out.result"}
