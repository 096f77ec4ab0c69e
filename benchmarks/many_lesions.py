"""A synthetic MRI with 200 outlined lesions, against the same MRI with one.

The worker's two jobs run in a warm process with the default settings: the one that writes the report, and the
one that computes the features afterwards. A follow-up scan with the same lesions gives the cost of matching.
"""

import datetime
import itertools
import tempfile
import time
from pathlib import Path

import numpy as np

from daemon.workers.job import Analysis, Job, NextReport
from pipelines.records.inputs import Prior, RunInput
from pipelines.settings.pipeline_names import pipeline_names
from pipelines.synthetic.mri import MriPhantom, PhantomLesion, write_mri_phantom

MANY = 200
GLAND = MriPhantom(gland_ml=90)


def write_study(folder, count, *, years_later=0):
    """The lesions are 4 mm wide, 6 mm apart, and nearest to the gland's centre."""
    lattice = itertools.product(range(-30, 31, 6), repeat=3)
    centres = sorted(lattice, key=lambda point: np.linalg.norm(point / GLAND.gland_radii_mm))[:count]
    changes = {
        "lesions": tuple(PhantomLesion(centre_mm=centre, diameter_mm=4) for centre in centres),
        "date": GLAND.date + datetime.timedelta(365 * years_later),
        "accession": f"YEAR{years_later}",
    }
    study = write_mri_phantom(folder, GLAND.model_copy(update=changes))
    return RunInput(study_uid=study.study_uid, files=study.files, cache_folder=folder / "cache")


def timed(work, *arguments):
    start = time.process_time()
    outcome = work(*arguments)
    return time.process_time() - start, outcome


def report(inputs, **changes):
    inputs = inputs.model_copy(update={"defer_features": True, **changes})
    first = NextReport(folder=inputs.cache_folder.with_name("reports"), version=1, heading="")
    return Analysis().perform(Job(inputs=inputs, names=pipeline_names(), report=first)).result


def measure(count):
    with tempfile.TemporaryDirectory() as name:
        baseline, later = (write_study(Path(name, str(year)), count, years_later=year) for year in (0, 1))
        to_report, result = timed(report, baseline)
        assert sum(bool(group.lesion) for group in result.of("gland").groups) == count
        for_features, _ = timed(Analysis().compute_features, baseline, result.features_pending)
        follow_up, _ = timed(lambda: report(later, priors=(Prior(result=result, files=baseline.files),)))
    return {
        "Report": to_report,
        "Report and features": to_report + for_features,
        "Follow-up's report": follow_up,
    }


def main():
    measure(1)
    one, many = measure(1), measure(MANY)
    for work, seconds in many.items():
        ratio = seconds / one[work]
        print(f"{work}: {seconds:.1f} CPU s with {MANY} lesions and {one[work]:.1f} with one: {ratio:.1f}×")


if __name__ == "__main__":
    main()
