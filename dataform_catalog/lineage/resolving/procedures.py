"""CALL. A body runs anew at each call, in variables of its own, and its temp tables outlive it."""

from dataclasses import dataclass, field
from functools import partial
from itertools import dropwhile

from dataform_catalog.diagnostics import Span
from dataform_catalog.lineage.resolving import control_flow
from dataform_catalog.lineage.resolving.assignments import UNSET, Assignments
from dataform_catalog.lineage.resolving.dynamic_sql import Run
from dataform_catalog.lineage.resolving.library import Routine, matched
from dataform_catalog.lineage.resolving.merging import cell, either, feed
from dataform_catalog.lineage.resolving.options import Options, without_branches
from dataform_catalog.lineage.resolving.resolver import Resolver
from dataform_catalog.lineage.resolving.values import Hole
from dataform_catalog.lineage.resolving.variables import Binding, any_of, is_temp
from dataform_catalog.sql import commands as c
from dataform_catalog.sql import syntax as s

_KIND = "procedure"
_MAX_ROUNDS = 16
"""How often a procedure is followed into itself with other constants, before they count as unknown."""

_Bindings = dict[str, Binding]


@dataclass(slots=True)
class _Activation:
    """One run of a body. From the second on, a run stands for all further ones that have its constants."""

    routine: Routine
    entry: _Bindings
    exit: _Bindings | None
    """In such a run, what the OUT parameters hold at the end. Like the entry, it is fed afterwards."""
    branches: int
    """How many branches, loops and handlers were open when it began."""
    returns: list[_Bindings] = field(default_factory=list)
    """What the caller would get from each RETURN so far."""

    rounds: int = 0
    """In a first run, how many further ones it has led to."""

    def kept(self, key: str, options: Options | None) -> Options | None:
        """The constants of an argument in a further run. A counter would make each run differ."""
        is_counter = any(type(constant) is int for constant, _ in options or ())
        may_differ = self.rounds < _MAX_ROUNDS and not is_counter
        return options if may_differ or options == without_branches(self.entry[key].options) else None

    def has_constants_of(self, given: _Bindings) -> bool:
        return all(one.options in (None, given[key].options) for key, one in self.entry.items())


class Procedures:
    def __init__(self, resolver: Resolver, assignments: Assignments, run: Run) -> None:
        self._resolver = resolver
        self._variables, self._library = resolver.variables, resolver.library
        self._assignments = assignments
        self._run = run
        self._active: list[_Activation] = []

    def call(self, call: c.CallProcedure) -> None:
        dotted = ".".join(call.name.parts)
        arguments = [(one, self._assignments.binding(one)) for one in call.arguments]
        if dotted.upper().startswith("BQ."):
            return  # BigQuery's own procedures move no data.
        routine = self._library.find(dotted, call.span)
        pairs = routine and matched(routine, arguments, call.argument_names)
        if not routine or pairs is None or not isinstance(routine.definition.body, c.Block):
            self._not_entered(self._library.unknown(_KIND, dotted, call.span, routine), arguments)
            return
        given = {}
        for parameter, (_, binding) in pairs:
            binding = UNSET if parameter.mode == "OUT" else binding
            given[parameter.name.lower()] = binding.typed(parameter.type)
        left = self._outcome(routine, routine.definition.body, given, call.span)
        if isinstance(left, Hole):
            self._not_entered(left, arguments)
            return
        for parameter, (argument, _) in pairs:
            if parameter.mode != "IN" and (key := _variable(argument)):
                self._assignments.set(key, left.get(parameter.name.lower(), UNSET))

    def may_change(self, call: c.CallProcedure) -> list[str]:
        """The variables among its arguments that are OUT, or could be."""
        routine = self._library.find(".".join(call.name.parts), call.span)
        pairs = routine and matched(routine, call.arguments, call.argument_names)
        arguments = [one for parameter, one in pairs if parameter.mode != "IN"] if pairs else call.arguments
        return [key for key in map(_variable, arguments) if key]

    def leave(self) -> None:
        """RETURN."""
        if self._active:
            self._active[-1].returns.append(self._kept(self._active[-1].routine))

    def _not_entered(self, hole: Hole, arguments: list[tuple[s.Expression, Binding]]) -> None:
        self._resolver.usage.shown += [binding.value for _, binding in arguments]
        for argument, _ in arguments:
            # Any variable could be an OUT argument.
            if (key := _variable(argument)) and (old := self._variables.bindings.get(key)):
                self._variables.bind(key, Binding(either([old.value, hole]), old.rows))
        self._resolver.problems.unattributed.append(hole)

    def _outcome(self, routine: Routine, body: c.Block, given: _Bindings, span: Span) -> _Bindings | Hole:
        """What its OUT parameters hold at the end."""
        earlier = [one for one in self._active if one.routine.name == routine.name]
        if earlier and self._never_ends(earlier[-1]):
            gap = self._library.gap(
                _KIND, str(routine.name), span, "it calls itself without end", "Correct it."
            )
            self._resolver.problems.unattributed.append(gap)
        if earlier:
            given = {key: one._replace(options=without_branches(one.options)) for key, one in given.items()}
        for activation in earlier:
            if activation.exit is not None and activation.has_constants_of(given):
                _feed(activation.entry, given)
                return activation.exit
        if limit := self._library.past_limit(routine, span):
            return limit
        activation = _Activation(routine, given, None, self._resolver.outputs.branches)
        if earlier:
            earlier[0].rounds += 1
            activation.entry = {
                key: _cell(one, earlier[0].kept(key, one.options)) for key, one in given.items()
            }
            types = {parameter.name.lower(): parameter.type for parameter in routine.definition.parameters}
            activation.exit = {key: _cell(UNSET.typed(types[key]), None) for key in given}
        return self._enter(activation, body)

    def _never_ends(self, caller: _Activation) -> bool:
        """Whether nothing since that run began could have kept it from calling itself."""
        since = dropwhile(lambda one: one is not caller, self._active)
        return caller.branches == self._resolver.outputs.branches and not any(one.returns for one in since)

    def _enter(self, activation: _Activation, body: c.Block) -> _Bindings:
        variables = self._variables
        self._active.append(activation)
        try:
            with self._library.entering(activation.routine):
                for key, binding in activation.entry.items():
                    variables.bind(key, binding)
                if activation.exit is None:
                    self._run_to_end(activation, body)
                else:
                    control_flow.loop(variables, set(), partial(self._run_to_end, activation, body))
                left = {key: one for key, one in self._kept(activation.routine).items() if not is_temp(key)}
        finally:
            self._active.pop()
        _feed(activation.exit or {}, left)
        return left

    def _run_to_end(self, activation: _Activation, body: c.Block) -> None:
        self._run([body])
        if activation.returns:
            ends = [*activation.returns, self._kept(activation.routine)]
            for key in dict.fromkeys(key for end in ends for key in end):
                options = list(dict.fromkeys(end[key] for end in ends if key in end))
                self._variables.bind(key, any_of(key, options) if len(options) > 1 else options[0])

    def _kept(self, routine: Routine) -> _Bindings:
        """What outlives the body."""
        outs = [one.name.lower() for one in routine.definition.parameters if one.mode != "IN"]
        bindings = self._variables.bindings
        return {key: bindings[key] for key in (*outs, *sorted(self._variables.temps)) if key in bindings}


def _variable(argument: s.Expression) -> str | None:
    return argument.parts[0].lower() if isinstance(argument, s.Path) and len(argument.parts) == 1 else None


def _cell(binding: Binding, options: Options | None) -> Binding:
    return Binding(cell(binding.value), cell(binding.rows), options)


def _feed(cells: _Bindings, bindings: _Bindings) -> None:
    for key, target in cells.items():
        if binding := bindings.get(key):
            feed(target.value, binding.value)
            feed(target.rows, binding.rows)
