"""Prints the public names of whichever version is imported, one a line."""

import inspect

from pydantic import BaseModel

from dataform_catalog.cli import main
from dataform_catalog.config import Config, parse_code
from dataform_catalog.definitions import defs
from dataform_catalog.lineage import trace


def settings(model):
    for field in model.model_fields.values():
        kinds = [field.annotation]
        for kind in kinds:
            kinds += getattr(kind, "__args__", ())
        sections = [kind for kind in kinds if inspect.isclass(kind) and issubclass(kind, BaseModel)]
        yield field.alias if sections else f"{field.alias} = {field.default}"
        yield from (f"{field.alias}.{key}" for section in sections for key in settings(section))


def names():
    for name, command in main.commands.items():
        for parameter in command.params:
            flags = (
                parameter.opts if parameter.param_type_name == "option" else [parameter.human_readable_name]
            )
            yield from (f"command {name} {flag} multiple={parameter.multiple}" for flag in flags)
    yield from (f"setting {key}" for key in settings(Config))
    yield from (f"code {code}" for code in type(parse_code("NO_ENVIRONMENT")))

    repository = defs.get_repository_def()
    for node in repository.asset_graph.asset_nodes:
        yield f"asset {node.key.to_user_string()} {node.partitions_def and node.partitions_def.name}"
    yield from (f"check {key.to_user_string()}" for key in repository.asset_graph.asset_check_keys)
    yield from (f"job {job.name}" for job in repository.get_all_jobs())
    yield from (f"sensor {sensor.name}" for sensor in repository.sensor_defs)
    yield from (f"resource {name}" for name in defs.resources)

    tables = {"p.d.a": [{"name": "id", "type": "INT64"}]}
    traced = trace("select id from d.a; call d.f()", tables, default_project="p", target=None)
    yield from (f"gap {gap.code}" for gap in traced.gaps)
    traced = trace("select id from d.a", tables, default_project="p", target="p.d.t")
    yield from (f"edge {source} {target}" for source, target in (*traced.table_edges, *traced.column_edges))


if __name__ == "__main__":
    print("\n".join(names()))
