"""Assertions as quality checks: a suite per environment, a check per assertion, a result per run."""

from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import replace

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import Check, EntityKey, FieldKey, Result, Suite
from dataform_catalog.catalog.properties import flag, join, with_properties
from dataform_catalog.catalog.protocol import Change
from dataform_catalog.dataform.snapshot import ActionRun
from dataform_catalog.names import TableName, fold
from dataform_catalog.project.assertions import Assertion, checks_of, linkable_columns, suite_code
from dataform_catalog.project.graph.action_facts import fields_tested
from dataform_catalog.project.model import Project
from dataform_catalog.publish.guard import Guard, held_mark
from dataform_catalog.publish.layers.cataloged import Cataloged
from dataform_catalog.publish.layers.descriptions import Texts, describe
from dataform_catalog.publish.plan import Plan

_SUITES, _CHECKS, _RESULTS = range(3)


def environment_of(check: Check) -> str | None:
    """None for a check that someone else put in one of our suites."""
    return check.properties.get(properties.ENVIRONMENTS) if properties.ACTION_ID in check.properties else None


def disabled(check: Check, is_disabled: bool = True) -> Check:
    """The property marks the checks that we disabled, so one that a steward disabled is never enabled."""
    if not check.enabled and properties.DISABLED not in check.properties:
        return check
    return with_properties(replace(check, enabled=not is_disabled), {properties.DISABLED: flag(is_disabled)})


def plan_quality_checks(
    project: Project, guard: Guard, cataloged: Cataloged, stored_suites: Mapping[str, list[Check]]
) -> Plan:
    return _Checks(project, guard, cataloged).plan_against(stored_suites)


class _Checks:
    def __init__(self, project: Project, guard: Guard, cataloged: Cataloged) -> None:
        self._plan = Plan(Check)
        self._project = project
        self._pipeline = project.pipeline
        self._guard = guard
        self._cataloged = cataloged
        self._runs: defaultdict[tuple[str, TableName], list[ActionRun]] = defaultdict(list)
        for run in self._pipeline.snapshot.runs:
            self._runs[run.environment, run.target].append(run)

    def plan_against(self, stored_suites: Mapping[str, list[Check]]) -> Plan:
        stored = {check.code: check for checks in stored_suites.values() for check in checks}
        wanted = self._wanted_checks()
        may_disable = self._disable_deleted(stored, wanted.keys())
        suites = {blank.suite: assertion.instance.environment.name for assertion, blank in wanted.values()}
        for suite in sorted(suites.keys() - stored_suites.keys()):
            repository = self._pipeline.repository.id
            description = f"The assertions of the Dataform repository {repository} in {suites[suite]}."
            self._plan.put(None, Suite(suite, suite, description), _SUITES)
        for code, (assertion, blank) in wanted.items():
            mark = held_mark(stored.get(code), is_held=not may_disable)
            check = self._desired(assertion, stored.get(code) or blank, mark)
            self._plan.put(stored.get(code), check, _CHECKS)
            self._add_results(assertion, check)
        return self._plan

    def _wanted_checks(self) -> dict[str, tuple[Assertion, Check]]:
        repository = self._pipeline.repository
        return {
            code: (assertion, Check(code, suite_code(repository, assertion.instance.environment.name), name))
            for code, (name, assertion) in checks_of(self._project).items()
        }

    def _desired(self, assertion: Assertion, check: Check, mark: properties.Updates) -> Check:
        instance = assertion.instance
        check = self._with_links(assertion, disabled(check, instance.action.disabled))
        updates = {
            properties.ACTION_ID: instance.id,
            properties.ENVIRONMENTS: instance.environment.name,
            properties.FILE_PATH: instance.action.file_path,
            "dataformAssertionKind": assertion.kind,
            "dataformTags": join(instance.action.tags),
            properties.FIELDS_USED: join(fields_tested(self._project, assertion)),
            properties.MISSING_SINCE: None,
            **mark,
        }
        texts = Texts(instance.action.description, assertion.rule)
        keep_edits = self._pipeline.config.catalog.keeps_edits
        return describe(with_properties(check, updates), texts, self._plan, keep_edits=keep_edits)

    def _with_links(self, assertion: Assertion, check: Check) -> Check:
        entities: set[EntityKey] = set()
        fields: set[FieldKey] = set()
        for table, columns in assertion.tested.items():
            if (key := self._cataloged.entity(self._plan, table)) is None:
                continue
            entities.add(key)
            stored = self._cataloged.fields_of(table)
            known = linkable_columns(self._project, assertion, table)
            fields.update(stored[name].key for name in map(fold, columns) if name in stored and name in known)
            if columns and not stored and self._project.tables[table].schema.columns:
                self._plan.lacks("fields", key)
        # The property tells our links from a steward's, so only ours are ever dropped.
        linked = properties.split(check.properties, properties.LINKS, "\n")
        lineage = self._project.lineage.get(assertion.instance)
        found = set(map(str, (*entities, *fields)))
        if lineage and not lineage.trace.gaps:
            staying = self._guard.members(found, linked, assertion.instance.environment.name)
        else:
            staying = found | linked
        dropped = linked - staying
        links = join(staying, "\n")
        return replace(
            with_properties(check, {properties.LINKS: links}),
            entities=frozenset(entities | {key for key in check.entities if str(key) not in dropped}),
            fields=frozenset(fields | {key for key in check.fields if str(key) not in dropped}),
        )

    def _add_results(self, assertion: Assertion, check: Check) -> None:
        for run in reversed(
            self._runs[assertion.instance.environment.name, assertion.instance.action.target]
        ):
            started = run.started_at or run.invoked_at
            # Catalogs keep milliseconds; a finer time would look newer on every run.
            started = started.replace(microsecond=started.microsecond // 1000 * 1000)
            if run.state in ("SUCCEEDED", "FAILED") and (check.last_run is None or started > check.last_run):
                result = Result(check.code, started, run.state == "SUCCEEDED", run.finished_at)
                self._plan.stages[_RESULTS].append(Change(None, result))

    def _disable_deleted(self, stored: Mapping[str, Check], wanted: Container[str]) -> bool:
        """Whether that was allowed."""
        plan, guard = self._plan, self._guard
        ours = {code: check for code, check in stored.items() if check.enabled and environment_of(check)}
        unwanted = {code: environment_of(check) or "" for code, check in ours.items() if code not in wanted}
        unread = guard.keeping_objects(plan, unwanted.values())
        deleted = [ours[code] for code, environment in unwanted.items() if environment not in unread]
        if not guard.allows_share(plan, "checks", stale=len(deleted), stored=ours.values()):
            return False
        for check in deleted:
            plan.put(check, disabled(check), _CHECKS)
        return True
