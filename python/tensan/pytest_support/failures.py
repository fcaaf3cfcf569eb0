"""Turns findings into pytest's failures and warnings."""

from __future__ import annotations

import types
import warnings
from typing import Any

import pytest

from tensan.observer import Finding


class TensanWarning(UserWarning):
    """A finding that is suspicious, but not proven to be a fault."""


def describe(findings: list[Finding]) -> str:
    """The first line is what pytest shows in its short summary."""
    return "\n".join([f"tensan: {findings[0].headline}", "", *(each.text for each in findings)])


def _line_in(finding: Finding, file: str) -> int | None:
    """The innermost line of that file in the finding's Python stacks."""
    frames = [frame for stack in finding.fields["stacks"] for frame in stack["frames"]]
    return next((frame.get("line") for frame in frames if frame.get("file") == file), None)


def warn(node: pytest.Item | pytest.Collector, finding: Finding) -> None:
    """Bypasses the warning filters, which would raise it in our hook and not in the test."""
    file = str(node.path)
    message = warnings.WarningMessage(
        TensanWarning(describe([finding])), TensanWarning, file, _line_in(finding, file) or 0
    )
    when = "runtest" if isinstance(node, pytest.Item) else "collect"
    node.ihook.pytest_warning_recorded.call_historic(
        kwargs={"warning_message": message, "when": when, "nodeid": node.nodeid, "location": None}
    )


def add_to_failure(report: pytest.TestReport, text: str) -> None:
    """For a test that has failed by itself. The finding leads, since it may be the cause."""
    failure: Any = report.longrepr
    if not hasattr(failure, "addsection"):
        report.longrepr = f"{text}\n{failure}"
        return
    failure.addsection("tensan", text)
    if failure.reprcrash is not None:
        failure.reprcrash.message = text.partition("\n")[0] + "\n" + failure.reprcrash.message


def fail(
    item: pytest.Item,
    call: pytest.CallInfo[None],
    report: pytest.TestReport,
    text: str,
    frame: types.FrameType | None = None,
) -> None:
    """Fails a phase of a test, whatever its outcome was. `frame` is where --pdb is to stop."""
    if report.failed:
        add_to_failure(report, text)
        return
    try:
        pytest.fail(text, pytrace=False)
    except pytest.fail.Exception as error:
        raised = pytest.ExceptionInfo.from_current()
        trace = error.__traceback__
        if frame is not None:
            trace = types.TracebackType(None, frame, frame.f_lasti, frame.f_lineno)
        assert trace is not None
        call.excinfo = pytest.ExceptionInfo.from_exc_info(
            (type(error), error.with_traceback(trace), trace)
        )
    failure: Any = raised.getrepr(style="value", chain=False)
    failure.reprcrash = summary = failure.reprcrash or raised.getrepr(style="native").reprcrash
    assert summary is not None
    summary.path, summary.lineno = str(item.path), (item.location[1] or 0) + 1
    summary.message = text.partition("\n")[0]
    failure.chain = [(failure.reprtraceback, summary, None)]  # xdist rebuilds it from this.
    report.outcome, report.longrepr = "failed", failure
    vars(report).pop("wasxfail", None)
