"""The two tables for a GPU: the compiler's counts, and times on the default device."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks import report
from benchmarks.gpu import h100
from benchmarks.gpu.costs import Cost
from benchmarks.gpu.work import SECTIONS, Work
from benchmarks.measuring import Contender, take_turns
from benchmarks.rows import normal

LAST_START = 7 * 60  # seconds, after which no timed row begins


def costs_of(work: Work, dtype: str) -> list[Cost]:
    return [Cost.of(h100.compiled(function, *types)) for function, types in work.programs(dtype)]


def counted(pattern: str) -> Iterator[str]:
    def cells(work: Work, dtype: str) -> tuple[str, ...]:
        ours, theirs = costs_of(work, dtype)
        return (
            f"{ours.bytes_moved / theirs.bytes_moved:.2f}",
            report.memory(ours.bytes_moved, theirs.bytes_moved),
            f"{ours.kernels:,} / {theirs.kernels:,}",
            report.memory(ours.temporary_bytes, theirs.temporary_bytes),
        )

    yield (
        f"# Compiled for an H100 by JAX {jax.__version__}\n\n"
        "Made by `python -m benchmarks --gpu counts`. These are counts from the compiled program,"
        " and not times.\nA ratio is our bytes over plain JAX's, so below 1 jaxops moves fewer."
        " Pairs are ours / theirs."
    )
    yield from _tables(pattern, ("Ratio", "Bytes moved", "Kernels", "Temporaries"), cells)


def timed(pattern: str, rounds: int) -> Iterator[str]:
    def cells(work: Work, dtype: str) -> tuple[str, ...]:
        if time.perf_counter() - start > LAST_START:
            return "not run", "", ""
        ours, theirs = contenders = _contenders(work, dtype)
        if work.same_result and not _agree(ours.run(), theirs.run()):
            return "THE RESULTS DIFFER", "", ""
        take_turns(contenders, rounds, settle=False)
        return (
            f"{ours.speedup_over(theirs):.2f}",
            f"{report.time_of(ours.times)} / {report.time_of(theirs.times)}",
            report.memory(ours.temporary_bytes, theirs.temporary_bytes),
        )

    start = time.perf_counter()
    yield report.heading(rounds)
    yield from _tables(pattern, ("Ratio", "Time", "Temporaries"), cells)


def _contenders(work: Work, dtype: str) -> list[Contender]:
    arrays, programs = jax.device_put(work.arrays(dtype)), work.programs(dtype)
    if not work.has_its_gradient:
        cotangents = [jnp.asarray(normal(*y.shape, seed=7), y.dtype) for y in programs[0][1][1]]
        arrays = [jax.tree.leaves(arrays), cotangents]
    compiled = [jax.jit(function).lower(*types).compile() for function, types in programs]
    return [
        Contender(lambda f=f: f(*arrays), None, f.memory_analysis().temp_size_in_bytes)
        for f in compiled
    ]


def _agree(ours: Any, theirs: Any) -> bool:
    """Loosely, since plain JAX rounds at every step in a half type. The tests hold the digits."""
    for a, b in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        a, b = a.astype(np.float32), b.astype(np.float32)
        if not jnp.linalg.norm(a - b) <= 0.1 * jnp.linalg.norm(b):
            return False
    return True


def _tables(
    pattern: str, columns: tuple[str, ...], cells: Callable[[Work, str], tuple[str, ...]]
) -> Iterator[str]:
    for title, works in SECTIONS.items():
        table = [("Work", "Type", *columns)]
        for work, dtype in ((each, own) for each in works for own in each.dtypes):
            if re.search(pattern, name := f"{title}: {work.name}, {dtype}"):
                print(name, file=sys.stderr)
                table.append((work.name, dtype, *cells(work, dtype)))
        if table[1:]:
            yield report.titled(title, table)
