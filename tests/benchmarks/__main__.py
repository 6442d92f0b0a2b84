"""`make bench`: each figure beside its goal. docs/performance.md gives the method."""

import importlib
import os
import platform
import time

import click

from cotdyn.plumbing.machine import share_cores

GROUPS = ("study", "decode", "probe", "open_answers", "generation", "scale")
# These take longer, or need another program. docs/performance.md gives their times.
BY_NAME = (
    "int8",
    "int8_probes",
    "int8_repeats",
    "bfloat16",
    "job",
    "prefix_cache",
    "busy",
    "inputs",
    "coverage",
    "verdicts",
)


@click.command()
@click.argument("groups", nargs=-1, type=click.Choice(GROUPS + BY_NAME))
@click.option("--repeats", type=click.IntRange(min=1), default=3, help="Runs per median.")
def main(groups, repeats):
    share_cores()
    from tests.benchmarks.texts import SHARED

    print(f"{platform.machine()}, {os.cpu_count()} cores; {'real responses' if SHARED else 'made-up text'}")
    for group in groups or GROUPS:
        start = time.perf_counter()
        for row in importlib.import_module(f"tests.benchmarks.{group}").rows(repeats):
            print(row, flush=True)
        print(f"The group {group} took {(time.perf_counter() - start) / 60:.1f} minutes.\n", flush=True)
    if not groups:
        print(f"The longer groups run by name, as in `make bench ARGS=int8`: {', '.join(BY_NAME)}.")


main()
