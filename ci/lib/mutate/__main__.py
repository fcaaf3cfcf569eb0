"""The command line. src/tensan/nightly/mutation_log.cpp reads its output."""

import argparse
import math
import random
import signal
import sys
from itertools import islice
from pathlib import Path

from .areas import AREAS, mutants_by_area, sample
from .build import Problem
from .faults import Mutant
from .workbench import Workbench


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not 1 or more")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="ci/mutate",
        description="Plants faults, one at a time, and says how many the tests catch.",
    )
    parser.add_argument(
        "--seed", type=int, metavar="N", default=random.randrange(10**6),
        help="chooses the faults; by default a new one",
    )
    parser.add_argument(
        "--count", type=positive, metavar="N", default=20, help="faults in each area (default 20)"
    )
    parser.add_argument(
        "--seconds", type=positive, metavar="N", default=math.inf,
        help="run only the first N seconds of each fault's tests; by default all",
    )
    parser.add_argument("--list", action="store_true", help="only show the faults")
    parser.add_argument(
        "areas", nargs="*", metavar="AREA", help=f"{', '.join(AREAS)}; by default all"
    )
    arguments = parser.parse_args()
    for area in set(arguments.areas) - set(AREAS):
        parser.error(f"unknown area {area!r}; choose from {', '.join(AREAS)}")
    arguments.areas = list(dict.fromkeys(arguments.areas)) or AREAS
    return arguments


def describe(area: str, mutant: Mutant) -> str:
    return f"{area}: {mutant.kind.name} at {mutant.path}:{mutant.line()}"


def score_area(
    workbench: Workbench, area: str, mutants: list[Mutant], seed: int, count: int
) -> list[bool]:
    """Returns whether each mutant was caught. One that does not compile is replaced."""
    catches: list[bool] = []
    for mutant in sample(mutants, f"{seed} {area}"):
        if len(catches) == count:
            break
        verdict = workbench.try_mutant(mutant)
        if verdict is None:
            print(f"does not compile: {describe(area, mutant)}", flush=True)
            continue
        catches.append(verdict.caught_by is not None)
        if verdict.caught_by:
            print(f"caught: {describe(area, mutant)}, by {verdict.caught_by}", flush=True)
        else:
            tests = f"{verdict.tests} tests under {verdict.preset}"
            print(f"survived: {describe(area, mutant)}, run by {tests}")
            print(mutant.diff(), flush=True)
    return catches


def main() -> None:
    arguments = parse_arguments()
    by_area = mutants_by_area(Path.cwd())
    seed, count = arguments.seed, arguments.count
    limit = f" --seconds {arguments.seconds}" if arguments.seconds < math.inf else ""
    print(f"To repeat this: ci/mutate --seed {seed} --count {count}{limit}", *arguments.areas)
    if arguments.list:
        for area in arguments.areas:
            for mutant in islice(sample(by_area[area], f"{seed} {area}"), count):
                print(f"{describe(area, mutant)}\n{mutant.diff()}")
        return

    if limit:
        print("The limit may leave out a test that would catch a survivor.")
    every_mutant = [each for mutants in by_area.values() for each in mutants]
    workbench = Workbench(Path.cwd(), every_mutant, arguments.seconds)
    scores = {
        area: score_area(workbench, area, by_area[area], seed, count) for area in arguments.areas
    }
    workbench.confirm_catches()
    for area, catches in scores.items():
        print(f"{area}: {sum(catches)} of {len(catches)}")
    print(f"caught {sum(map(sum, scores.values()))} of {sum(map(len, scores.values()))}")


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        main()
    except Problem as problem:
        sys.exit(f"ci/mutate: {problem}")
    except KeyboardInterrupt:
        sys.exit(130)
