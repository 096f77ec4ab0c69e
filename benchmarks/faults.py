"""A seeded hospital's work through a real daemon and the real pipelines, under injected faults.

Each seed is a site of its own, with small synthetic studies. The folder of a seed with a violation is kept.
"""

import multiprocessing
import os
import shutil
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

import click

from tests.support.faults.run import Outcome, run_faults


@click.command(help=__doc__)
@click.option("--faults", "count", default=100, show_default=True, help="For each seed.")
@click.option("--seed", "first", default=1, show_default=True, help="The first seed.")
@click.option("--seeds", default=10, show_default=True)
@click.option("--jobs", default=2, show_default=True, help="Seeds that run at once.")
@click.option("--scaled", is_flag=True, help="Use PostgreSQL and Dask.")
def main(*, count: int, first: int, seeds: int, jobs: int, scaled: bool) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    sums: dict[str, Counter[str]] = {name: Counter() for name in ("faults", "events", "totals")}
    violations = 0
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        runs = {}
        for seed in range(first, first + seeds):
            folder = Path(tempfile.mkdtemp(prefix=f"prostated-faults-{seed}-"))
            runs[pool.submit(run_faults, folder, seed=seed, count=count, scaled=scaled)] = seed, folder
        for run in as_completed(runs):
            (seed, folder), error = runs[run], run.exception()
            outcome = (
                Outcome(violations=["".join(traceback.format_exception(error))]) if error else run.result()
            )
            for name, counter in sums.items():
                counter += getattr(outcome, name)
            violations += len(outcome.violations)
            click.echo(f"Seed {seed}: {outcome.faults.total()} faults, {len(outcome.violations)} violations.")
            if outcome.violations:
                replay = f"--seed {seed} --seeds 1 --faults {count}{' --scaled' * scaled}"
                click.echo("\n".join([*outcome.violations, f"See {folder}, or replay with {replay}."]))
            else:
                shutil.rmtree(folder)
    for name, counter in sums.items():
        click.echo(f"\n{name.capitalize()}" + ("" if name == "totals" else f": {counter.total()}"))
        for kind, times in sorted(counter.items()):
            click.echo(f"{times:7}  {kind}")
    click.echo(f"\nViolations: {violations}")
    if violations:
        raise SystemExit(1)


if __name__ == "__main__":
    main()
