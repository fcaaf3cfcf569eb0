"""Searches one function. It keeps the calls that do something new, and mutates those."""

from __future__ import annotations

import random
import re
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from tensan.sweep import docstrings
from tensan.sweep.calls import Array, Call, Value
from tensan.sweep.functions import Function, Parameter
from tensan.sweep.outcomes import HANG, Outcome, Symptom
from tensan.sweep.plans import Plan, Planner
from tensan.sweep.workers import Worker

# The batches of calls in a turn. Each builds on the one before, and ends with a check of the heap.
_FIRST_TURN = (60, 140)
_LATER_TURN = (300, 300)
_MOST_REFUSALS = 200
_MOST_WORDS = 32
_MOST_HANGS = 3

# A search is over after this much work has found nothing new.
_PATIENCE = 20_000


class Hit(NamedTuple):
    call: Call
    symptom: Symptom


def cost_of(outcome: Outcome) -> int:
    """The work that a call took, in plain calls. Using no clock lets a seed repeat a run."""
    if HANG in outcome.symptoms:
        return 5000
    return 1 + 10 * len(outcome.symptoms) + 200 * outcome.has_ended_worker


def faults_in(call: Call, outcome: Outcome) -> list[Symptom]:
    """Stops at the first error, as a script does. A warning of the caller's own NaN is none."""
    symptoms = []
    for symptom in outcome.symptoms:
        if symptom.kind != "blas-non-finite" or not call.has_non_finite():
            symptoms.append(symptom)
        if symptom.is_error:
            break
    return symptoms


def _classes_of(value: Value) -> Iterator[Hashable]:
    if isinstance(value, Array):
        yield from (value.dtype, value.layout, len(value.shape))
        yield tuple(min(size, 2) for size in value.shape[-2:])
        if len(value.shape) >= 2:
            yield "tall", value.shape[-2] > value.shape[-1], value.shape[-2] < value.shape[-1]
    elif isinstance(value, int):
        yield "integer", max(-1, min(value, 4))
    else:
        yield value if isinstance(value, str) else type(value).__name__


class Search:
    def __init__(self, function: Function, seed: int) -> None:
        self.function = function
        self.calls = 0
        self.work = 0
        self.has_accepted = False
        self.first_refusal = ""
        self.accepted_words: set[tuple[str, str]] = set()  # Each with its parameter.
        self._chance = random.Random(f"{seed} {function.full_name}")
        self._planner = Planner(function, self._chance)
        self._seen: set[Hashable] = set()
        self._accepted: list[Plan] = []
        self._refused: list[tuple[Plan, list[Parameter]]] = []
        self._traits = 0
        self._work_at_news = 0
        self._hangs = 0

    @property
    def is_over(self) -> bool:
        return self.work > self._work_at_news + _PATIENCE or self._hangs >= _MOST_HANGS

    @property
    def turn_order(self) -> float:
        """The lowest goes next. A function that reaches many routines and options gets more."""
        return self.work / (1 + min(self._traits, 40) / 10)

    def _next_plan(self) -> Plan:
        roll = self._chance.random()
        if self._accepted and roll < 0.8:
            return self._planner.mutated(self._chance.choice(self._accepted), [])
        if self._refused and self._chance.random() < 0.6:
            return self._planner.mutated(*self._chance.choice(self._refused))
        return self._planner.fresh()

    def _are_new(self, features: set[Hashable]) -> int:
        new = features - self._seen
        if new:
            self._seen |= new
            self._work_at_news = self.work
        return len(new)

    def _learn_from_refusal(self, plan: Plan, refusal: str) -> None:
        """A new message means that the call has passed another check, or failed another way."""
        self.first_refusal = self.first_refusal or refusal
        message = re.sub(r"""[-\d.,\s]+|'[^']*'|"[^"]*\"""", "", refusal)
        if len(self._refused) >= _MOST_REFUSALS or not self._are_new({message}):
            return
        named = set(re.findall(r"\w+", refusal))
        suspects = [each for each in self.function.parameters if each.name in named]
        self._refused.append((plan, suspects))
        for name, gene in plan.genes.items():
            if isinstance(gene, str) and (name in named or not suspects):
                words = self._planner.words.setdefault(name, [])
                offered = docstrings.quoted_words(refusal)
                words += [word for word in offered if word != gene and word not in words]
                del words[_MOST_WORDS:]

    def _learn(self, plan: Plan, call: Call, outcome: Outcome) -> None:
        if HANG in outcome.symptoms:
            self._hangs += 1
            self._planner.allows_non_finite &= not call.has_non_finite()
        self.has_accepted |= outcome.refusal is None
        if outcome.symptoms:
            self._are_new(set(outcome.symptoms))
            return
        new_traits = self._are_new(set(outcome.traits))
        self._traits += new_traits
        if outcome.refusal is not None and not new_traits:
            self._learn_from_refusal(plan, outcome.refusal)
            return
        arguments = call.arguments.items()
        classes: set[Hashable] = {
            (n, each) for n, value in arguments for each in _classes_of(value)
        }
        if outcome.refusal is None:
            self.accepted_words |= {(n, value) for n, value in arguments if isinstance(value, str)}
        # A plan that has reached something new in BLAS or LAPACK is chosen more often.
        self._accepted += [plan] * (3 * bool(new_traits) + bool(self._are_new(classes)))

    def take_turn(self, worker: Worker) -> list[Hit]:
        hits = []
        worker.refresh()
        for size in _LATER_TURN if self.calls else _FIRST_TURN:
            plans = [self._next_plan() for _ in range(size)]
            calls = [plan.call(self.function) for plan in plans]
            outcomes = worker.run(calls)
            for plan, call, outcome in zip(plans, calls, outcomes):
                self.calls += 1
                self.work += cost_of(outcome)
                self._learn(plan, call, outcome)
                hits += [Hit(call, symptom) for symptom in faults_in(call, outcome)]
            if len(outcomes) < size or self.is_over:
                break
        return hits
