"""What a compiled program asks of its device, counted from its text after fusion."""

import math
import re
from typing import NamedTuple

_COMPUTATION = re.compile(r"^(ENTRY )?%([\w.-]+) .*\{\n((?:  .*\n)*)\}", re.MULTILINE)
_INSTRUCTION = re.compile(r"^  (?:ROOT )?%([\w.-]+) = (.*?) ([a-z][\w-]*)\(([^()]*)\)(.*)", re.M)
_ARRAY = re.compile(r"\b(?:pred|[a-z]+(\d+)\w*)\[([\d,]*)\]")
_CALLS = ("while", "call")
_NO_KERNEL = ("parameter", "constant", "tuple", "get-tuple-element", "bitcast", "partition-id")


class Work(NamedTuple):
    """Means over steps. A wait is a branch that a GPU sends to the host to decide."""

    kernels: float
    bytes: float
    waits: float


def count(program: str, branch_share: float) -> Work:
    """A loop of unknown length is taken to be a branch that runs in `branch_share` of the steps.

    A kernel is taken to read each operand once and to write each result once.
    """
    found = _COMPUTATION.findall(program)
    bodies = {name: text for _, name, text in found}

    def work(text: str) -> Work:
        instructions = _INSTRUCTION.findall(text)
        # A product's second result is cuBLAS's scratch space, which is no traffic.
        arrays = {
            name: _arrays(shape)[: 1 if "__cublas$" in rest else None]
            for name, shape, *_, rest in instructions
        }
        parts = [Work(0, 0, 0)]
        for name, _, operation, operands, rest in instructions:
            if inner := re.search(r"\b(?:body|to_apply)=%([\w.-]+)", rest * (operation in _CALLS)):
                trips = re.search(r'known_trip_count":\{"n":"(\d+)', rest)
                is_branch = operation == "while" and not trips
                times = branch_share if is_branch else int(trips[1]) if trips else 1
                parts.append(Work(*(times * x for x in work(bodies[inner[1]]))))
                parts.append(Work(0, 0, is_branch * (1 + branch_share)))
            elif operation not in _NO_KERNEL:
                read = [x for each in re.findall(r"%([\w.-]+)", operands) for x in arrays[each]]
                # A kernel that loops over its result reads no more of an operand that it slices.
                loops = ("kind=kLoop" in rest or "slice" in operation) and "reduce" not in name
                most = sum(size for size, _ in arrays[name]) if loops else math.inf
                moved = sum(min(size, most) * width for size, width in read + arrays[name])
                parts.append(Work(1, moved, 0))
        return Work(*map(sum, zip(*parts, strict=True)))

    return work(next(text for is_entry, _, text in found if is_entry))


def distinct_products(program: str) -> int:
    """The shapes of product that a GPU's compiler would autotune."""
    instructions = _INSTRUCTION.findall(program)
    shapes = {name: shape for name, shape, *_ in instructions}
    return len(
        {
            (
                *_ARRAY.findall(shape)[0],
                *(shapes.get(x) for x in re.findall(r"%([\w.-]+)", operands)),
            )
            for _, shape, _, operands, rest in instructions
            if "__cublas$" in rest
        }
    )


def _arrays(shape: str) -> list[tuple[int, float]]:
    """The number of values in each, and the bytes of one."""
    return [
        (math.prod(int(n) for n in sizes.split(",") if n), int(bits or 8) / 8)
        for bits, sizes in _ARRAY.findall(shape)
    ]
