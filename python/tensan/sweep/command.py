"""Runs a sweep from start to end."""

from __future__ import annotations

import contextlib
import os
import pathlib
import signal
import sys
import tempfile
import threading
import time

from tensan.program import UsageError
from tensan.sweep.campaign import Campaign
from tensan.sweep.results import Results
from tensan.sweep.workers import Sandbox, Stopped, Worker

FOUND_ERRORS = 66
INTERRUPTED = 128 + signal.SIGINT

# The last part of the time is kept for the suspects that are waiting, if there are many.
_SEARCH_SHARE = 0.8
_GRACE_SECONDS = 45  # Enough to shrink and confirm a hang.


def _check_writable(path: pathlib.Path, is_folder: bool) -> None:
    """Refuses a bad path before the work is done."""
    if path.exists() and path.is_dir() != is_folder:
        raise UsageError(f"{path} is {'not ' * is_folder}a folder")
    nearest = next(each for each in (path, *path.parents) if each.exists())
    if nearest != path and not (nearest.is_dir() and (is_folder or nearest == path.parent)):
        raise UsageError(f"cannot write to {path}: {path.parent} is not a folder")
    if not os.access(nearest, os.W_OK):
        raise UsageError(f"cannot write to {path}: permission denied")


def _run(campaign: Campaign, results: Results, seconds: float) -> None:
    started = time.monotonic()

    def is_past(share: float) -> bool:
        return time.monotonic() > started + share * seconds

    # A fault that has been hit is worth a little more time.
    def is_overtime_up() -> bool:
        return is_past(1.02 + 5 / seconds)

    is_searching = True
    while is_searching and not is_past(1):
        if not (is_past(_SEARCH_SHARE) and campaign.waiting()):
            is_searching = campaign.search(lambda: is_past(1))
        campaign.investigate(results.save, is_past(_SEARCH_SHARE), is_overtime_up)
        results.show_progress()
    while campaign.waiting() and not is_overtime_up():
        campaign.investigate(results.save, True, is_overtime_up)
        results.show_progress()


def sweep(
    modules: list[str],
    json: pathlib.Path | None,
    out: pathlib.Path,
    seconds: float,
    seed: int,
    jobs: int,
) -> int:
    """Returns the exit status."""
    out = out.absolute()
    _check_writable(out, is_folder=True)
    if json is not None and json.absolute().parent != out:
        _check_writable(json.absolute(), is_folder=False)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    campaign, was_interrupted, failure = None, False, None
    with tempfile.TemporaryDirectory(prefix="tensan-sweep-") as scratch:
        sandbox = Sandbox(pathlib.Path(scratch))
        last_resort = threading.Timer(seconds + _GRACE_SECONDS, sandbox.stop)
        try:
            workers = [Worker(sandbox, list(dict.fromkeys(modules)), n) for n in range(jobs)]
            functions = [worker.functions() for worker in workers][0]
            skipped = [function for function in functions if function.skipped_for]
            chosen = [function for function in functions if not function.skipped_for]
            campaign = Campaign(sandbox, workers, chosen, seed, out)
            results = Results(campaign, out)
            print(f"tensan: sweeping {len(chosen)} functions for {seconds:g} s", file=sys.stderr)
            last_resort.start()
            with contextlib.suppress(Stopped):
                _run(campaign, results, seconds)
        except KeyboardInterrupt:
            was_interrupted = True
        except UsageError as error:
            if campaign is None:
                raise
            failure = error  # What has been found is still written.
        finally:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            last_resort.cancel()
            sandbox.stop()
            if campaign is not None:
                campaign.close()
    if campaign is None:
        return INTERRUPTED
    if json is not None:
        json.parent.mkdir(parents=True, exist_ok=True)
        json.write_text(results.json_lines(), encoding="utf-8")
    results.print_summary(skipped, seed)
    if failure is not None:
        raise failure
    if any(fault.hit.symptom.is_error for _, fault in results.confirmed()):
        return FOUND_ERRORS
    if was_interrupted:
        return INTERRUPTED
    if not any(search.has_accepted for search in campaign.searches.values()):
        raise UsageError("no function accepted a call, so this sweep is not a pass")
    if any(each.fault is None and not each.tries for each in campaign.suspects.values()):
        raise UsageError("there was no time to confirm a suspected fault; give it more --seconds")
    return 0
