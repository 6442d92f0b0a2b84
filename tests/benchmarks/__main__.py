"""`make bench`: each figure beside its goal. docs/performance.md gives the method."""

import importlib
import os
import platform

import click

from cotdyn.plumbing.machine import share_cores

GROUPS = ("probe", "generation", "job", "prefix_cache", "busy", "scale", "inputs", "coverage")
ON_REQUEST = ("job_3b", "int8_probes", "bfloat16", "verdicts")


@click.command()
@click.argument("groups", nargs=-1, type=click.Choice(GROUPS + ON_REQUEST))
@click.option("--repeats", type=click.IntRange(min=1), default=3, help="Runs per median.")
def main(groups, repeats):
    share_cores()
    from tests.benchmarks.texts import SHARED

    print(f"{platform.machine()}, {os.cpu_count()} cores; {'real responses' if SHARED else 'made-up text'}")
    for group in groups or GROUPS:
        for row in importlib.import_module(f"tests.benchmarks.{group}").rows(repeats):
            print(row, flush=True)


main()
