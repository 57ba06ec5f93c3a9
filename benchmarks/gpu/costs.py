"""What a compiled program costs, counted from XLA's optimised HLO."""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias


class Instruction(NamedTuple):
    opcode: str
    dtypes: list[str]  # of each result
    sizes: list[int]  # in bytes
    operands: list[str]
    attributes: str

    @property
    def calls_a_library(self) -> bool:
        return re.search(r'custom_call_target="__(cublas|cudnn)', self.attributes) is not None


Computation: TypeAlias = dict[str, Instruction]  # by name, with the result last


class Kernel(NamedTuple):
    name: str
    bytes_moved: int
    launches: int


class Cost(NamedTuple):
    bytes_moved: int
    kernels: int
    temporary_bytes: int
    product_dtypes: set[str]  # of the operands of matrix products and convolutions

    @classmethod
    def of(cls, compiled: Any) -> "Cost":
        module = parsed(compiled.as_text())
        launched = [*kernels(module)]
        return cls(
            _bytes_of(launched),
            sum(kernel.launches for kernel in launched),
            compiled.memory_analysis().temp_size_in_bytes,
            {
                body[name].dtypes[0]
                for body in module.values()
                for each in body.values()
                if each.opcode in ("dot", "convolution") or each.calls_a_library
                for name in each.operands[:2]
            },
        )


def parsed(hlo: str) -> dict[str, Computation]:
    def instruction(result: str, opcode: str, operands: str, attributes: str) -> Instruction:
        arrays = re.findall(r"(pred|[a-z]+(\d+)\w*)\[([\d,]*)\]", result)
        sizes = [
            math.prod(map(int, re.findall(r"\d+", shape))) * int(bits or 8) // 8
            for _, bits, shape in arrays
        ]
        names = re.findall(r"%[\w.-]+", operands)
        return Instruction(opcode, [each[0] for each in arrays], sizes, names, attributes)

    lines = re.compile(r"(%\S+) = (.*?) ([a-z][\w-]*)\((.*?)\)(.*)")
    return {
        header: {name: instruction(*parts) for name, *parts in lines.findall(text)}
        for header, text in re.findall(r"^(ENTRY|%\S+) [^\n]*\{\n(.*?)^\}", hlo, re.M | re.S)
    }


def kernels(module: dict[str, Computation], computation: str = "ENTRY") -> Iterator[Kernel]:
    """A loop's kernels count on every trip. Of several branches, the dearest counts."""
    body = module[computation]
    for name, each in body.items():
        called = [x for x in re.findall(r"%[\w.-]+", each.attributes) if x in module]
        if each.opcode == "fusion":
            yield Kernel(name, _fused_bytes(module[called[0]]), 1)
        elif each.opcode in ("custom-call", "copy"):
            has_scratch = each.calls_a_library and len(each.sizes) > 1
            read = sum(sum(body[operand].sizes) for operand in each.operands)
            yield Kernel(name, read + sum(each.sizes[:-1] if has_scratch else each.sizes), 1)
        elif each.opcode in ("while", "conditional", "call", "async-start"):
            trips = _trip_count(each) if each.opcode == "while" else 1
            for inner in max(([*kernels(module, x)] for x in called), key=_bytes_of):
                yield Kernel(inner.name, trips * inner.bytes_moved, trips * inner.launches)


def _bytes_of(launched: list[Kernel]) -> int:
    return sum(kernel.bytes_moved for kernel in launched)


def _trip_count(loop: Instruction) -> int:
    if not (known := re.search(r'"known_trip_count":\{"n":"(\d+)"', loop.attributes)):
        raise ValueError("a loop's length depends on the data, so its cost cannot be counted")
    return int(known[1])


def _fused_bytes(body: Computation) -> int:
    """Of a buffer that is only sliced or updated, as in a `scan`, only that part counts."""
    *_, root = body

    def read(name: str) -> int:
        whole, parts = sum(body[name].sizes), 0
        for reader, each in body.items():
            if each.opcode == "bitcast" and each.operands == [name]:
                parts += read(reader)
            elif each.opcode in ("slice", "dynamic-slice", "gather") and each.operands[0] == name:
                parts += sum(each.sizes)
            elif name in each.operands[each.opcode == "dynamic-update-slice" :]:
                return whole
        return min(whole, parts) if parts or name != root else whole

    def written(name: str) -> int:
        each = body[name]
        if each.opcode in ("tuple", "bitcast"):
            return sum(map(written, each.operands))
        is_an_update = each.opcode == "dynamic-update-slice"
        return sum((body[each.operands[1]] if is_an_update else each).sizes)

    return sum(read(name) for name in body if body[name].opcode == "parameter") + written(root)
