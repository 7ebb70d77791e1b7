"""Tables, fields, actions and checks, joined by links. Every question about lineage is asked of it.

`from_project.graph_of` builds one from a project, and `from_catalog.read_graph` loads one from a catalog.
"""

from dataform_catalog.project.graph.graph import Graph
from dataform_catalog.project.graph.records import Action, Check, Evidence, Field, Link, LinkKind, Node, Table

__all__ = ["Action", "Check", "Evidence", "Field", "Graph", "Link", "LinkKind", "Node", "Table"]
