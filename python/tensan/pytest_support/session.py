"""Gives each finding to the test, fixture or file that was running when it was made."""

from __future__ import annotations

import dataclasses
import re
import sys
import types
from collections.abc import Generator
from inspect import isgeneratorfunction
from os import getpid
from typing import Any

import pytest

from tensan.observer import Finding, Observer
from tensan.program import UsageError
from tensan.pytest_plugin import Hook, hook
from tensan.pytest_support import failures
from tensan.pytest_support.markers import Allowance, allowance_of

Wrapper = Generator[None, Any, None]


def outermost(wrapper: Hook) -> Hook:
    """Makes a hook that runs around those of other plugins."""
    return hook(hookwrapper=True, tryfirst=True)(wrapper)


@dataclasses.dataclass
class _Test:
    allowance: Allowance = dataclasses.field(default_factory=Allowance)
    bad_marker: str = ""
    seen_kinds: set[str] = dataclasses.field(default_factory=set)
    unreported: list[Finding] | None = None  # Of a phase that has just ended.
    frame: types.FrameType | None = None  # The test function's, kept for --pdb.


def _is_pytests_own(fixture: Any) -> bool:
    """Leaves out those by which pytest calls methods such as setup_class."""
    module = str(getattr(fixture.func, "__module__", ""))
    return module.startswith("_pytest.") and not fixture.argname.startswith("_")


class CheckedSession:
    def __init__(self, config: pytest.Config, observer: Observer) -> None:
        self._config = config
        self._observer = observer
        self._kinds = observer.kinds()
        self._process = getpid()
        self._test = _Test()
        self._has_run_fixtures = False
        self._shown: list[Finding] = []
        self._of_workers: list[Finding] = []
        self._collection_errors = 0
        observer.begin("pytest's start")

    def pytest_report_header(self) -> str:
        return "tensan: checking this session"

    def _mark_shown(self, findings: list[Finding]) -> None:
        # A worker hands its reports on at once. This process prints them only at its end, so if it
        # crashes before that, `tensan run` must.
        if hasattr(self._config, "workerinput") or getpid() != self._process:
            for finding in findings:
                self._observer.mark_shown(finding)
        else:
            self._shown += findings

    def pytest_unconfigure(self) -> None:
        for finding in self._shown:
            self._observer.mark_shown(finding)
        self._observer.begin("")

    def _sort_out(
        self, node: pytest.Item | pytest.Collector, findings: list[Finding], has_failed: bool
    ) -> list[Finding]:
        """Deals with the findings that do not fail `node`, and returns the rest."""
        allowed = self._test.allowance.expect | self._test.allowance.ignore
        errors = []
        for finding in findings:
            if finding.kind in allowed or (finding.is_held and not has_failed):
                self._observer.excuse(finding)
                continue
            if finding.is_error or finding.is_held:
                errors.append(finding)
            else:
                failures.warn(node, finding)
            self._mark_shown([finding])
        return errors

    # Collection.

    @outermost
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Wrapper:
        self._observer.begin(f"the collection of {collector.nodeid or 'the session'}")
        report = (yield).get_result()
        if isinstance(collector, (pytest.File, pytest.Session)):
            self._observer.check_heap()
        self._report_collection(collector, report.failed)

    @outermost
    def pytest_collection_modifyitems(self, session: pytest.Session) -> Wrapper:
        self._observer.begin("the collection of the session")
        yield
        self._report_collection(session, has_failed=False)

    def _report_collection(self, collector: pytest.Collector, has_failed: bool) -> None:
        """Makes a report of its own, so that the collector's tests still run."""
        if errors := self._sort_out(collector, self._observer.read(), has_failed):
            text = failures.describe(errors)
            if hasattr(self._config, "workerinput"):  # xdist folds reports that are equal.
                text = re.sub(r"(?m)^==\d+==| 0x[0-9a-f]{10,}", "", text)
            self._collection_errors += 1
            report = pytest.CollectReport(collector.nodeid, "failed", text, [])
            collector.ihook.pytest_collectreport(report=report)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if 0 < session.testsfailed <= self._collection_errors:
            self._config.option.continue_on_collection_errors = True

    # Tests.

    def _run_phase(self, item: pytest.Item, when: str) -> Wrapper:
        self._observer.begin(item.nodeid if when == "call" else f"the {when} of {item.nodeid}")
        self._has_run_fixtures = False
        yield
        if when == "call" or self._has_run_fixtures:
            self._observer.check_heap()
        self._test.unreported = self._observer.read()

    # A check of the heap takes milliseconds, so a setup or a teardown gets one only if it has run
    # code of the user's.

    @outermost
    def pytest_fixture_setup(self, fixturedef: Any) -> Wrapper:
        self._has_run_fixtures |= not _is_pytests_own(fixturedef)
        yield

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        has_teardown = isgeneratorfunction(fixturedef.func) or "request" in fixturedef.argnames
        self._has_run_fixtures |= has_teardown and not _is_pytests_own(fixturedef)

    @outermost
    def pytest_runtest_setup(self, item: pytest.Item) -> Wrapper:
        self._test = _Test()
        try:
            self._test.allowance = allowance_of(item, self._kinds)
        except UsageError as error:
            self._test.bad_marker = str(error)
        yield from self._run_phase(item, "setup")

    @outermost
    def pytest_runtest_call(self, item: pytest.Item) -> Wrapper:
        keeps_frame = self._config.getoption("usepdb", False) and sys.getprofile() is None
        if keeps_frame:
            code = getattr(getattr(item, "function", None), "__code__", None)

            def keep_frame(frame: types.FrameType, *_: object) -> None:
                if frame.f_code is code:
                    self._test.frame = frame
                    sys.setprofile(None)

            sys.setprofile(keep_frame)
        yield from self._run_phase(item, "call")
        if keeps_frame:
            sys.setprofile(None)

    @outermost
    def pytest_runtest_teardown(self, item: pytest.Item) -> Wrapper:
        self._test.frame = None
        yield from self._run_phase(item, "teardown")

    @outermost
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Wrapper:
        report = (yield).get_result()
        test = self._test
        findings, test.unreported = test.unreported, None
        if findings is None:  # It is the report of a subtest.
            return
        test.seen_kinds.update(finding.kind for finding in findings)
        missing = ", ".join(sorted(test.allowance.expect - test.seen_kinds))
        if errors := self._sort_out(item, findings, report.failed):
            failures.fail(item, call, report, failures.describe(errors), test.frame)
        elif call.when == "setup" and test.bad_marker:
            failures.fail(item, call, report, test.bad_marker)
        elif call.when == "call" and missing and report.passed:
            failures.fail(item, call, report, f"tensan: expected {missing}, but found none")

    @hook(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        """xdist calls this when a worker has died."""
        steps = {crashitem, f"the setup of {crashitem}", f"the teardown of {crashitem}"}
        self._of_workers += self._observer.read_all()
        if findings := [each for each in self._of_workers if each.fields.get("during") in steps]:
            self._of_workers = [each for each in self._of_workers if each not in findings]
            failures.add_to_failure(report, failures.describe(findings))
            self._mark_shown(findings)
