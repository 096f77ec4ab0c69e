"""Resident memory of the daemon and its worker over a stream of synthetic studies."""

import shutil
import statistics
import tempfile
from pathlib import Path

import click
import psutil
from tqdm import trange

from daemon.catalogue import State
from daemon.demo.pacs import StandInPacs
from pipelines.synthetic.mri import MriPhantom, write_mri_phantom
from tests.support.daemon import SERVE, Daemon, workers_of
from tests.support.light import LIGHT, write_study


@click.command(help=__doc__)
@click.option("--studies", default=200, show_default=True, type=click.IntRange(8))
@click.option("--light", is_flag=True, help="A token analysis in place of the pipelines.")
def main(studies: int, light: bool) -> None:
    samples = []
    with (
        tempfile.TemporaryDirectory() as folder,
        StandInPacs(Path(folder, "pacs")) as pacs,
        Daemon(Path(folder, "site"), module=LIGHT if light else SERVE, peers={"pacs": pacs.peer}) as daemon,
    ):
        sent, seen = Path(folder, "sent"), set()
        for number in trange(studies, unit="study"):
            if light:
                files = write_study(sent, str(number), PatientID=f"P{number}")
            else:
                files = write_mri_phantom(
                    sent, MriPhantom(small=True, seed=number, patient_id=f"P{number}")
                ).files
            pacs.push(files, port=daemon.port)
            daemon.wait_until_idle()
            shutil.rmtree(sent)
            (worker,) = workers_of(daemon.process)
            seen.add(worker.pid)
            samples.append(
                [each.memory_info().rss / 2**20 for each in (psutil.Process(daemon.process.pid), worker)]
            )
        reported = daemon.catalogue.status.summary().studies[State.REPORTED]
    click.echo(f"{reported} of {studies} studies reported, by {len(seen)} worker process(es).")
    click.echo(f"{'Median MB by quarter':22}{'1st':>7}{'2nd':>7}{'3rd':>7}{'4th':>7}{'4th / 2nd':>11}")
    for name, sizes in zip(("daemon", "worker"), zip(*samples, strict=True), strict=True):
        quarters = [statistics.median(sizes[k * studies // 4 : (k + 1) * studies // 4]) for k in range(4)]
        click.echo(
            f"{name:22}{''.join(f'{size:7.0f}' for size in quarters)}{quarters[3] / quarters[1]:11.3f}"
        )


if __name__ == "__main__":
    main()
