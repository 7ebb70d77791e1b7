"""The sources of each column of one resolved statement."""

import re
from dataclasses import replace
from functools import reduce
from operator import or_

from .values import Value, optional, struct_of


class Query:
    def __init__(self, state, parameters):
        self.state = state
        self.parameters = parameters
        self.columns = {}
        self.reads = set()
        self.filters = set()
        """Columns that choose or order rows in the subquery being read."""
        self.arrays = set()
        """What that subquery unnests."""
        self.ctes = {}
        self.recursion = []

    def visit(self, node):
        method = re.sub(r"(?<=.)(?=[A-Z])", "_", node.kind).lower()
        return getattr(self, f"_{method}")(node)

    def column(self, column):
        return self.columns[column.column_id]

    def filter(self, *expressions):
        for expression in filter(None, expressions):
            sources = self.visit(expression).sources
            self.filters |= sources

    def compute(self, computed_columns, extra=frozenset()):
        for computed in computed_columns:
            self.columns[computed.column.column_id] = self.visit(computed.expr).fed_by(extra)

    def _bind(self, columns, values):
        for column, value in zip(columns, values, strict=True):
            self.columns[column.column_id] = value

    def _sources(self, expressions):
        return frozenset().union(*(self.visit(expression).sources for expression in expressions))

    # Expressions

    def _literal(self, node):
        return Value()

    _d_m_l_default = _system_variable = _argument_ref = _literal

    def _column_ref(self, node):
        return self.column(node.column)

    def _constant(self, node):
        return self._variable(self.state.variables[node.constant.name.lower()])

    def _parameter(self, node):
        return self._variable(self.parameters[node.name.lower() or node.position])

    def _variable(self, variable):
        self.reads |= variable.reads
        return variable.value

    def _cast(self, node):
        return self.visit(node.expr).fed_by(self._sources(filter(None, [node.format, node.time_zone])))

    def _make_struct(self, node):
        return Value(fields=tuple(self.visit(field) for field in node.field_list))

    def _get_struct_field(self, node):
        return self.visit(node.expr).pick(node.field_idx)

    def _get_json_field(self, node):
        return self.visit(node.expr)

    def _with_expr(self, node):
        self.compute(node.assignment_list)
        return self.visit(node.expr)

    def _function_call(self, node):
        arguments = node.argument_list or [argument.expr for argument in node.generic_argument_list]
        group, _, name = node.function.name.partition(":")
        if group != "ZetaSQL":
            return self._variable(self.state.functions[name.lower()].body).fed_by(self._sources(arguments))
        # A built-in that returns the struct type it is given (IF, LAG, ARRAY_AGG...) keeps fields apart.
        result, shape = Value(), struct_of(node.type)
        for argument in arguments:
            value = self.visit(argument)
            result |= value if shape and struct_of(argument.type) == shape else Value(value.sources)
        return result

    _analytic_function_call = _function_call

    def _aggregate_function_call(self, node):
        value = self._function_call(node)
        if node.having_modifier:
            value = value.fed_by(self._sources([node.having_modifier.having_expr]))
        keys = self._sources(item.column_ref for item in node.order_by_item_list)
        return replace(value, order=value.order | keys) if struct_of(node.type) else value.fed_by(keys)

    def _subquery_expr(self, node):
        outer, self.filters, self.arrays = (self.filters, self.arrays), set(), set()
        self.visit(node.subquery)
        selected = [self.column(column) for column in node.subquery.column_list]
        used = {source[:2] for value in selected for source in value.sources if source.required}
        counted = {
            source for source in self.arrays if source[:2] not in used or node.subquery_type == "EXISTS"
        }
        filters = optional(self.filters | counted | {source._replace(path=None) for source in self.arrays})
        self.filters, self.arrays = outer
        if node.subquery_type == "EXISTS":
            return Value(filters.union(*(optional(value.sources) for value in selected)))
        if node.in_expr:
            return Value(filters | selected[0].sources | self._sources([node.in_expr]))
        return selected[0].fed_by(filters)

    # Scans

    def _single_row_scan(self, node):
        pass

    def _table_scan(self, node):
        table = self.state.tables[node.table.name]
        self.reads |= table.reads
        self.filter(node.for_system_time_expr)
        self._bind(node.column_list, [table.values.get(column.name, Value()) for column in node.column_list])

    def _limit_offset_scan(self, node):
        self.visit(node.input_scan)

    _sample_scan = _limit_offset_scan

    def _project_scan(self, node):
        self.visit(node.input_scan)
        self.compute(node.expr_list)

    def _filter_scan(self, node):
        self.visit(node.input_scan)
        self.filter(node.filter_expr)

    def _order_by_scan(self, node):
        self.visit(node.input_scan)
        self.filter(*(item.column_ref for item in node.order_by_item_list))

    def _join_scan(self, node):
        self.visit(node.left_scan)
        self.visit(node.right_scan)
        self.filter(node.join_expr)
        if node.has_using and node.join_type in ("INNER", "LEFT"):
            self._using(node.join_expr)

    def _using(self, condition):
        left, right = condition.argument_list[:2]
        if left.kind == "FunctionCall":
            for equality in condition.argument_list:
                self._using(equality)
        elif left.kind == "ColumnRef":
            self._bind([left.column], [self.visit(left).fed_by(optional(self._sources([right])))])

    def _array_scan(self, node):
        if node.input_scan:
            self.visit(node.input_scan)
        (array,) = map(self.visit, node.array_expr_list)
        self._bind(node.element_column_list, [array])
        self.arrays |= array.sources
        if node.array_offset_column:
            self._bind([node.array_offset_column.column], [Value(optional(array.sources))])
        self.filter(node.join_expr)

    def _aggregate_scan(self, node):
        self.visit(node.input_scan)
        self.compute(node.group_by_list + node.aggregate_list)
        for call in node.grouping_call_list:
            self._bind([call.output_column], [Value(self._sources([call.group_by_column]))])

    def _analytic_scan(self, node):
        self.visit(node.input_scan)
        for group in node.function_group_list:
            keys = group.partition_by.partition_by_list if group.partition_by else []
            if group.order_by:
                keys += [item.column_ref for item in group.order_by.order_by_item_list]
            self.compute(group.analytic_function_list, self._sources(keys))

    def _match_recognize_scan(self, node):
        self.visit(node.input_scan)
        window = node.analytic_function_group_list[0]
        for group in node.analytic_function_group_list:
            self.compute(group.analytic_function_list)
        keys = [item.column_ref for item in window.order_by.order_by_item_list]
        tests = [definition.predicate for definition in node.pattern_variable_definition_list]
        matching = optional(self._sources(keys + tests))
        implicit = [node.match_number_column, node.match_row_number_column, node.classifier_column]
        self._bind(implicit, [Value()] * len(implicit))
        for group in node.measure_group_list:
            self.compute(group.aggregate_list, matching)

    def _branch(self, item):
        self.visit(item.scan)
        return [self.column(column) for column in item.output_column_list]

    def _set_operation_scan(self, node):
        first, *others = map(self._branch, node.input_item_list)
        if node.op_type.startswith("INTERSECT"):
            others = [[Value(optional(value.sources)) for value in branch] for branch in others]
        elif node.op_type.startswith("EXCEPT"):
            self.filters.update(*(value.sources for branch in others for value in branch))
            others = []
        self._bind(node.column_list, [reduce(or_, values) for values in zip(first, *others, strict=True)])

    def _with_scan(self, node):
        for entry in node.with_entry_list:
            outer, self.reads = self.reads, set()
            self.visit(entry.with_subquery)
            values = [self.column(column) for column in entry.with_subquery.column_list]
            self.ctes[entry.with_query_name] = values, self.reads
            self.reads = outer | optional(self.reads)
        self.visit(node.query)

    def _with_ref_scan(self, node):
        values, reads = self.ctes[node.with_query_name]
        self.reads |= reads
        self._bind(node.column_list, values)

    def _recursive_scan(self, node):
        before, values = None, self._branch(node.non_recursive_term)
        while values != before:
            self.recursion.append(before := values)
            values = list(map(or_, values, self._branch(node.recursive_term)))
            self.recursion.pop()
        self._bind(node.column_list, values)

    def _recursive_ref_scan(self, node):
        self._bind(node.column_list, self.recursion[-1])

    def _pivot_scan(self, node):
        self.visit(node.input_scan)
        self.compute(node.group_by_list)
        key = optional(self._sources([node.for_expr]))
        for pivoted in node.pivot_column_list:
            self._bind(
                [pivoted.column], [self.visit(node.pivot_expr_list[pivoted.pivot_expr_index]).fed_by(key)]
            )

    def _unpivot_scan(self, node):
        self.visit(node.input_scan)
        self.compute(node.projected_input_column_list)
        rows = [map(self.visit, argument.column_list) for argument in node.unpivot_arg_list]
        values = [reduce(or_, column) for column in zip(*rows, strict=True)]
        self._bind(node.value_column_list, values)
        self._bind([node.label_column], [Value(optional(reduce(or_, values).sources))])
