"""Shares the workers between the searches and the faults that they find.

Work is done in rounds, and the results of a round are merged in a fixed order. So a seed repeats
the same rounds, whatever the number of workers. The clock only decides when to stop searching.
"""

from __future__ import annotations

import concurrent.futures
import dataclasses
import pathlib
import queue
import random
from collections.abc import Callable, Iterator
from typing import TypeVar

from tensan.sweep import faults
from tensan.sweep.doubts import doubts_about
from tensan.sweep.faults import Fault, Identity
from tensan.sweep.functions import Function
from tensan.sweep.search import Hit, Search
from tensan.sweep.workers import Sandbox, Worker

_SEARCHES_IN_A_ROUND = 16
_SUSPECTS_IN_A_ROUND = 8
_MOST_TRIES = 4  # To find a better witness of one fault.

Job = TypeVar("Job")
Result = TypeVar("Result")


@dataclasses.dataclass
class Suspect:
    """Everything that is known of one Identity."""

    untried: Hit | None = None
    doubts: int = 1000  # The fewest that any hit has had, before shrinking.
    tries: int = 0
    fault: Fault | None = None
    functions: set[str] = dataclasses.field(default_factory=set)

    def is_worth_trying(self) -> bool:
        if self.untried is None or (self.fault is not None and not self.fault.doubts):
            return False
        return self.tries < _MOST_TRIES

    def rank(self) -> tuple[int, ...]:
        """Grave faults whose input is likely to be well-formed come first."""
        assert self.untried is not None
        mildness = faults.mildness(self.untried.symptom)
        return self.doubts + mildness + self.tries, mildness


class Campaign:
    def __init__(
        self,
        sandbox: Sandbox,
        workers: list[Worker],
        functions: list[Function],
        seed: int,
        out: pathlib.Path,
    ) -> None:
        self.searches = {each.full_name: Search(each, seed) for each in functions}
        self.suspects: dict[Identity, Suspect] = {}
        self._order = random.Random(seed).sample(list(self.searches.values()), len(self.searches))
        self._sandbox = sandbox
        self._out = out
        self._threads = concurrent.futures.ThreadPoolExecutor(len(workers))
        self._idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        for worker in workers:
            self._idle.put(worker)
        self._work_on_faults = 0

    def close(self) -> None:
        """Stop the sandbox first."""
        self._threads.shutdown(cancel_futures=True)

    def _map(self, run: Callable[[Job, Worker], Result], jobs: list[Job]) -> Iterator[Result]:
        def with_worker(job: Job) -> Result:
            worker = self._idle.get()
            try:
                return run(job, worker)
            finally:
                self._idle.put(worker)

        return self._threads.map(with_worker, jobs)

    def _words(self, hit: Hit) -> set[tuple[str, str]]:
        return self.searches[hit.call.function.full_name].accepted_words

    def _note(self, hit: Hit) -> None:
        suspect = self.suspects.setdefault(faults.identity_of(hit), Suspect())
        suspect.functions.add(hit.call.function.full_name)
        if suspect.doubts == 0 and (suspect.untried or suspect.fault):
            return
        doubts = len(doubts_about(hit.call, hit.symptom, self._words(hit)))
        if doubts < suspect.doubts or not (suspect.untried or suspect.fault):
            suspect.untried, suspect.doubts = hit, doubts

    def search(self, is_time_up: Callable[[], bool]) -> bool:
        """Gives some searches a turn. Returns False if they are all over."""
        searches = sorted((s for s in self._order if not s.is_over), key=lambda s: s.turn_order)

        def take_turn(search: Search, worker: Worker) -> list[Hit]:
            return [] if is_time_up() else search.take_turn(worker)

        for hits in self._map(take_turn, searches[:_SEARCHES_IN_A_ROUND]):
            for hit in hits:
                self._note(hit)
        return bool(searches)

    def _investigate(self, suspect: Suspect, worker: Worker) -> Fault | None:
        assert suspect.untried is not None
        fault = faults.shrink(suspect.untried, worker, self._words(suspect.untried))
        if fault and (suspect.fault is None or len(fault.doubts) < len(suspect.fault.doubts)):
            faults.confirm(fault, self._sandbox, self._out, worker.import_seconds)
        return fault

    def waiting(self) -> list[Suspect]:
        return sorted(filter(Suspect.is_worth_trying, self.suspects.values()), key=Suspect.rank)

    def investigate(
        self,
        on_fault: Callable[[Suspect], None],
        is_search_over: bool,
        is_time_up: Callable[[], bool],
    ) -> None:
        """Shrinks and confirms some suspects.

        While the search goes on, all but the most promising get at most a third of the work.
        """
        is_ahead = 2 * self._work_on_faults > sum(search.work for search in self._order)
        due = [
            each for each in self.waiting() if is_search_over or not is_ahead or not each.rank()[0]
        ]
        due = due[:_SUSPECTS_IN_A_ROUND]

        def if_in_time(suspect: Suspect, worker: Worker) -> list[Fault | None]:
            return [] if is_time_up() else [self._investigate(suspect, worker)]

        for suspect, result in zip(due, self._map(if_in_time, due)):
            if not result:
                continue
            (fault,) = result
            suspect.untried, suspect.tries = None, suspect.tries + 1
            self._work_on_faults += fault.work if fault else 0
            if fault is not None and fault.group is not None:
                suspect.fault = fault
                on_fault(suspect)
