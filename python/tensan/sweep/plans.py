"""Makes and mutates plans: calls whose sizes are still formulas.

Every size in a plan follows from three base sizes. So once a function has accepted a call, the same
relations between its arguments can be tried on empty, tall and wide shapes.
"""

from __future__ import annotations

import dataclasses
import math
import random
import re
from typing import Union

from tensan.sweep import formulas
from tensan.sweep.calls import FILLS, LIBRARIES, NON_FINITE_FILLS, Alias, Array, Call, Code, Value
from tensan.sweep.functions import Function, Kind, Parameter

_BASES = ("_a", "_b", "_c")
_SIZES = (0,) * 4 + (1,) * 6 + (2,) * 6 + (3,) * 5 + (4, 4, 5, 5, 6, 7, 8, 9, 17, 33)
_FORMS: tuple[str, ...] = ("{0}",) * 14 + (
    "{0}-1",
    "{0}-1",
    "{0}+1",
    "2*{0}",
    "{0}*({0}+1)//2",
    "{0}*({0}+1)//2",
)
_FORMS += ("min({0},{1})", "max({0},{1})", "{0}+{1}", "{0}*{1}", "0", "1", "1", "2")
_INTEGERS = (0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 4, -1, -2, 64, 200)
_REALS = (1.0, 1.0, 0.0, 0.5, -1.0, 2.0, 100.0, 1e-300, 1e300, math.nan, math.inf)
_LETTERS = "NTCULRVAISEOFMPB1"
_CALLBACKS = ("lambda *args: 1", "lambda *args: 0", "lambda x, *args: x")
_UNKNOWN_KINDS = (Kind.ARRAY,) * 8 + (Kind.INTEGER,) * 3 + (Kind.REAL, Kind.TEXT, Kind.SEQUENCE)
_MOST_ELEMENTS = 40_000


@dataclasses.dataclass(frozen=True)
class Size:
    formula: str


@dataclasses.dataclass(frozen=True)
class SizedArray:
    axes: tuple[str, ...]
    dtype: str
    fill: str
    layout: str


@dataclasses.dataclass(frozen=True)
class Members:
    members: tuple[Gene, ...]


Gene = Union[Value, Size, SizedArray, Members]


@dataclasses.dataclass
class Plan:
    library: str
    bases: dict[str, int]
    symbols: dict[str, str]  # The docstring's names for sizes, as formulas in the bases.
    genes: dict[str, Gene]

    def copy(self) -> Plan:
        return Plan(self.library, dict(self.bases), dict(self.symbols), dict(self.genes))

    def call(self, function: Function) -> Call:
        values = dict(self.bases)
        for name, formula in self.symbols.items():
            values[name] = formulas.evaluate(formula, self.bases) or 0

        def express(gene: Gene) -> Value:
            if isinstance(gene, Size):
                return formulas.evaluate(gene.formula, values) or 0
            if isinstance(gene, Members):
                return tuple(map(express, gene.members))
            if not isinstance(gene, SizedArray):
                return gene
            shape = tuple(max(formulas.evaluate(axis, values) or 0, 0) for axis in gene.axes)
            if math.prod(max(size, 1) for size in shape) > _MOST_ELEMENTS:
                shape = tuple(min(size, 5) for size in shape)
            return Array(shape, gene.dtype, gene.fill, gene.layout)

        return Call(function, self.library, {name: express(g) for name, g in self.genes.items()})


class Planner:
    def __init__(self, function: Function, chance: random.Random) -> None:
        self._function = function
        self._chance = chance
        documented = [axis for each in function.parameters for s in each.shapes for axis in s]
        self._symbols = sorted({s for axis in documented if axis for s in formulas.symbols(axis)})
        self.words: dict[str, list[str]] = {}  # What refusals have offered for each parameter.
        self.allows_non_finite = True

    def _sometimes(self, probability: float) -> bool:
        return self._chance.random() < probability

    def _form(self) -> str:
        first = "_a" if self._sometimes(0.4) else self._chance.choice(_BASES)
        return self._chance.choice(_FORMS).format(first, self._chance.choice(_BASES))

    def _axes(self, parameter: Parameter) -> tuple[str, ...]:
        if not parameter.shapes or self._sometimes(0.02):
            rank = self._chance.choice((1, 1, 1, 1, 2, 2, 2, 2, 2, 3, 0))
            return tuple("_a" if self._sometimes(0.5) else self._form() for _ in range(rank))
        axes = tuple(axis or self._form() for axis in self._chance.choice(parameter.shapes))
        return (self._form(), *axes) if parameter.is_batched and self._sometimes(0.3) else axes

    def _fill(self) -> str:
        fill = self._chance.choice(("dominant", "varied", "varied", *FILLS))
        return fill if self.allows_non_finite or fill not in NON_FINITE_FILLS else "varied"

    def _array(self, parameter: Parameter, plan: Plan) -> SizedArray:
        others = [gene.dtype for gene in plan.genes.values() if isinstance(gene, SizedArray)]
        dtype = parameter.dtype or (others[0] if others else "float64")
        if dtype not in LIBRARIES[plan.library].dtypes or self._sometimes(0.1):
            dtype = self._chance.choice(LIBRARIES[plan.library].dtypes)
        plain = ("count", "index") if "int" in dtype else ("dominant", "dominant", "varied")
        layout = self._chance.choice(("rows", "rows", "flush"))
        return SizedArray(self._axes(parameter), dtype, self._chance.choice(plain), layout)

    def _integer(self, parameter: Parameter) -> Gene:
        if parameter.name.lower() in self._symbols and self._sometimes(0.9):
            return Size(parameter.name.lower())
        if parameter.default_formula and self._sometimes(0.3):
            return Size(f"({parameter.default_formula}){self._chance.choice(('-1', '+1', '*4'))}")
        is_switch = parameter.choices in ([0], [1])
        if is_switch and self._sometimes(0.7):
            return self._chance.choice((0, 1))
        return Size(self._form()) if self._sometimes(0.5) else self._chance.choice(_INTEGERS)

    def _real(self) -> float:
        value = self._chance.choice(_REALS)
        return value if self.allows_non_finite or math.isfinite(value) else 1.0

    def _sequence(self, parameter: Parameter, plan: Plan) -> Members:
        member = Parameter(parameter.name, kinds=[Kind.INTEGER] * 4 + [Kind.REAL, Kind.ARRAY])
        if re.search("(?i)array|tensor", parameter.type_text) and self._sometimes(0.7):
            member.kinds = [Kind.ARRAY]
        elif self._sometimes(0.7):
            member.kinds = [self._chance.choice(member.kinds)]
        length = self._chance.choice((2, 2, 2, 2, 1, 3, 0))
        return Members(tuple(self._gene(member, plan) for _ in range(length)))

    def _gene(self, parameter: Parameter, plan: Plan) -> Gene:
        choice = self._chance.choice
        options: list[Gene] = [*parameter.choices, *self.words.get(parameter.name, ())]
        if len(options) > 1 and self._sometimes(0.6):
            return choice(options)
        kinds = parameter.kinds if parameter.kinds and self._sometimes(0.97) else _UNKNOWN_KINDS
        kind = kinds[0] if self._sometimes(0.5) else choice(kinds)
        if kind is Kind.ARRAY:
            return self._array(parameter, plan)
        if kind is Kind.INTEGER:
            return self._integer(parameter)
        if kind is Kind.REAL:
            return self._real()
        if kind is Kind.COMPLEX:
            return choice((1.0, 0.0, 1 + 2j))
        if kind is Kind.FLAG:
            return choice((False, True))
        if kind is Kind.TEXT and parameter.mentioned and self._sometimes(0.7):
            return choice(parameter.mentioned)
        if kind is Kind.TEXT:
            return choice(_LETTERS) if self._sometimes(0.9) else choice(_LETTERS).lower()
        if kind is Kind.CALLBACK:
            return Code(choice(_CALLBACKS))
        if kind is Kind.DTYPE:
            return Code("{np}." + choice(LIBRARIES[plan.library].dtypes[:7]))
        return self._sequence(parameter, plan)

    def _set(self, plan: Plan, parameter: Parameter) -> None:
        plan.genes[parameter.name] = self._gene(parameter, plan)
        for earlier in self._function.parameters if parameter.is_positional_only else ():
            if earlier is parameter:
                break
            if earlier.name not in plan.genes:
                plan.genes[earlier.name] = self._gene(earlier, plan)

    def fresh(self) -> Plan:
        """Half of these are square throughout, which most functions accept."""
        is_square = self._sometimes(0.5)
        plan = Plan(
            self._chance.choice(self._function.libraries),
            {base: self._chance.choice((2, 3) if is_square else _SIZES) for base in _BASES},
            {name: "_a" if is_square else self._form() for name in self._symbols},
            {},
        )
        for parameter in self._function.parameters:
            if parameter.is_required or self._sometimes(0.1):
                self._set(plan, parameter)
        return plan

    def _change_array(self, plan: Plan, name: str, array: SizedArray) -> Gene:
        choice, library = self._chance.choice, LIBRARIES[plan.library]
        change = self._chance.randrange(10)
        if change < 3 and array.axes:  # Sizes that may disagree.
            axes = list(array.axes)
            index = self._chance.randrange(len(axes))
            is_nudged = self._sometimes(0.4) and len(axes[index]) < 40
            axes[index] = axes[index] + choice(("-1", "+1")) if is_nudged else self._form()
            return dataclasses.replace(array, axes=tuple(axes))
        if change < 5:
            return dataclasses.replace(array, fill=self._fill())
        if change < 7:
            return dataclasses.replace(array, layout=choice(list(library.layouts)))
        if change < 8:
            return dataclasses.replace(array, dtype=choice(library.dtypes))
        others = [key for key, g in plan.genes.items() if isinstance(g, SizedArray) and key != name]
        if change < 9 and others:
            return Alias(choice(others))
        axes = [self._form(), *array.axes] if self._sometimes(0.5) else list(array.axes[:-1])
        return dataclasses.replace(array, axes=tuple(axes[:4]))

    def _change_parameter(self, plan: Plan, parameter: Parameter) -> None:
        gene = plan.genes.get(parameter.name)
        if parameter.name in plan.genes and not parameter.is_required and self._sometimes(0.3):
            del plan.genes[parameter.name]
        elif isinstance(gene, SizedArray) and self._sometimes(0.8):
            plan.genes[parameter.name] = self._change_array(plan, parameter.name, gene)
        elif parameter.name.lower() in self._symbols and self._sometimes(0.7):
            plan.symbols[parameter.name.lower()] = self._form()
            plan.genes[parameter.name] = Size(parameter.name.lower())
        else:
            self._set(plan, parameter)

    def _change_all_arrays(self, plan: Plan) -> None:
        dtype = self._chance.choice(LIBRARIES[plan.library].dtypes[:4])
        layout = self._chance.choice(("rows", "columns", "flush"))
        for name, gene in plan.genes.items():
            if isinstance(gene, SizedArray) and "int" not in gene.dtype:
                plan.genes[name] = dataclasses.replace(gene, dtype=dtype, layout=layout)

    def mutated(self, parent: Plan, suspects: list[Parameter]) -> Plan:
        """`suspects` are the parameters that a refusal of the parent has named."""
        plan = parent.copy()
        if self._sometimes(0.6):
            plan.bases = {base: self._chance.choice(_SIZES) for base in _BASES}
        for _ in range(self._chance.choice((1, 1, 1, 2, 2, 3))):
            change = self._chance.random()
            if suspects and self._sometimes(0.5):
                self._change_parameter(plan, self._chance.choice(suspects))
            elif change < 0.25 and self._symbols:
                plan.symbols[self._chance.choice(self._symbols)] = self._form()
            elif change > 0.92:
                self._change_all_arrays(plan)
            else:
                self._change_parameter(plan, self._chance.choice(self._function.parameters))
        return plan
