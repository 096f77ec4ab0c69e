"""Estimate the risk of pelvic lymph-node invasion, and give an MRI's report the other clinical scores."""

from contextlib import suppress

from models.errors import Unusable
from pipelines.context.declaration import Pipeline, prostate_mri
from pipelines.context.exam import Exam
from pipelines.nodes.drbn import BLOCKS, Drbn
from pipelines.records.builder import ResultBuilder
from pipelines.records.result import PipelineResult
from pipelines.scores.report import add_scores_of_mri


def assess(exam: Exam) -> PipelineResult:
    builder = ResultBuilder("nodes")
    add_scores_of_mri(exam, builder)
    for extractor in BLOCKS.values():
        # The gland pipeline says why there is no outline.
        with suppress(Unusable):
            exam.mri.request_features(extractor, "t2", {"gland": exam.mri.gland}, robust=True)
    return builder.finish()


PIPELINE = Pipeline(needs=prostate_mri, assess=assess, learned=Drbn())
