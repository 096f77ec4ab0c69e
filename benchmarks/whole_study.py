"""ProstateX-0000 through every pipeline in a warm worker, against the stock chain.

The run writes its report and computes every feature, also those that the daemon leaves for later.
The stock chain is TAPS's own `segment()`, stock pyradiomics and a plain ResNet50, given exactly the regions,
outlines and presets that the run asked for, each once. It reads no headers and writes no report.
"""

import datetime
import logging
import resource
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import SimpleITK as sitk

from pipelines.features import radiomics, resnet
from pipelines.features.weights import weights_file
from pipelines.geometry.itk import to_itk
from pipelines.imaging.scan import scan_folder
from pipelines.records.inputs import RunInput
from pipelines.regions.segmenters import taps
from pipelines.reporting.write import write_report
from pipelines.runner.run import run_pipelines, warm_up
from pipelines.settings import AnalysisSettings
from tests.support.glands import t2_of
from tests.support.needs import data
from tests.support.stock import plain_resnet, stock_radiomics, stock_resnet

CASE = "ProstateX-0000"
TARGET = 10


@contextmanager
def timed(label, totals):
    cpu, wall = time.process_time(), time.perf_counter()
    yield
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    totals[:] = totals[0] + cpu, totals[1] + wall
    print(f"{label}: {cpu:.1f} CPU s, {wall:.1f} s", flush=True)


def run_ours(folder, totals):
    """The calls that the run made for radiomics and for ResNet50."""
    settings = AnalysisSettings()
    (study,) = scan_folder(data(f"prostatex/{CASE}")).studies
    files = tuple(instance.path for series in study.series for instance in series.instances)
    warm_up()
    taps.warm_up()
    resnet.load_network(weights_file(settings.features))
    with (
        mock.patch.object(radiomics, "extract_many", wraps=radiomics.extract_many) as radiomics_calls,
        mock.patch.object(resnet, "extract_many", wraps=resnet.extract_many) as resnet_calls,
        timed("prostated, whole study", totals),
    ):
        result = run_pipelines(RunInput(study_uid=study.uid, files=files, cache_folder=folder / "cache"))
        now = datetime.datetime.now().astimezone()
        objects = write_report(result, files, folder, settings.report, version=1, created=now)
    sets = [features for answer in result.results for features in answer.features]
    values = sum(len(features.values) for features in sets)
    print(f"  {len(sets)} feature sets, {values:,} values, {len(objects)} DICOM objects")
    return radiomics_calls.call_args_list, resnet_calls.call_args_list


def distinct(calls):
    """The regions of each sequence and preset, without repeats."""
    work = {}
    for (volume, outlines, parameters), options in calls:
        key = (options["role"], getattr(parameters, "name", resnet.NAME))
        regions = work.setdefault(key, (volume, parameters, {}))[2]
        regions.update({(region.name, outline): region for region, outline in outlines})
    return [
        (role, volume, parameters, [*regions.values()])
        for (role, _), (volume, parameters, regions) in work.items()
    ]


def run_stock(folder, radiomics_calls, resnet_calls, totals):
    import taps as stock_taps

    logging.disable(logging.WARNING)
    weights = weights_file(AnalysisSettings().features, fetch=True)
    plain_resnet(weights)
    sitk.WriteImage(to_itk(t2_of(CASE).values, t2_of(CASE).grid), folder / "t2.nii")
    with timed("Stock TAPS", totals):
        stock_taps.segment(folder / "t2.nii", folder / "gland.nii", None)
    with timed("Stock pyradiomics", totals):
        for role, volume, parameters, regions in distinct(radiomics_calls):
            stock_radiomics(volume, regions, parameters, role=role)
    with timed("Plain ResNet50", totals):
        for _, volume, _, regions in distinct(resnet_calls):
            for region in regions:
                stock_resnet(resnet.network_input(volume, region), weights)


def main():
    ours, stock = [0.0, 0.0], [0.0, 0.0]
    with tempfile.TemporaryDirectory() as name:
        calls = run_ours(Path(name), ours)
        peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(f"  peak memory {peak_gb:.2f} GB (target under 3 GB)")
        run_stock(Path(name), *calls, stock)
    by_cpu, by_clock = stock[0] / ours[0], stock[1] / ours[1]
    print(f"{by_cpu:.1f}× faster by CPU time (target {TARGET}×) and {by_clock:.1f}× by the clock")
    raise SystemExit(by_cpu < TARGET or peak_gb >= 3)


if __name__ == "__main__":
    main()
