"""Results as files for programs: `result.json` and `features.csv`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pipelines.records.result import StudyResult
from pipelines.tables import write_csv

_FEATURE_KEYS = ("study_uid", "series_uid", "region", "role", "extractor")


def write_result_json(path: Path, results: Sequence[StudyResult]) -> None:
    text = json.dumps({"studies": [study_json(result) for result in results]}, indent=1, ensure_ascii=False)
    path.write_text(text + "\n", encoding="utf-8")


def write_features_csv(path: Path, results: Sequence[StudyResult]) -> None:
    write_csv(path, feature_rows(results), first=_FEATURE_KEYS)


def feature_rows(results: Sequence[StudyResult]) -> list[dict[str, object]]:
    """One row for each region, sequence and extractor. A feature that a region cannot give stays empty."""
    return [
        {"study_uid": result.study.uid, **one.model_dump(include=set(_FEATURE_KEYS)), **one.values}
        for result in results
        for pipeline in result.results
        for one in pipeline.features
        if one.outline == "original"
    ]


def study_json(result: StudyResult) -> dict[str, Any]:
    """One study as `result.json` gives it."""
    # For an exam of another kind, the reasons why no pipeline applies are all there is to say.
    answers = result.reported or result.results
    # No pipeline measures the high-b image, so only the decisions name it.
    high_b = [(one.role, one.uid) for one in result.decisions if one.role == "high_b" and result.reported]
    return {
        "study_uid": result.study.uid,
        "synthetic": result.study.synthetic,
        "series": {series.role: series.uid for answer in answers for series in answer.series}
        | dict(high_b[:1]),
        "findings": [
            {
                "pipeline": answer.pipeline,
                **finding.model_dump(include={"name", "value", "unit", "label"}),
                "group": group.title,
            }
            for answer in answers
            for group in answer.visible_groups
            for finding in group.findings
        ],
        "not_assessed": [
            {"pipeline": answer.pipeline, **missing.model_dump(include={"subject", "reason"})}
            for answer in answers
            for missing in dict.fromkeys((*answer.not_assessed, *answer.missing_features))
        ],
        "values_used": [
            used.model_dump(mode="json")
            for used in dict.fromkeys(one for answer in answers for one in answer.values_used)
        ],
        "notes": list(dict.fromkeys(note for answer in answers for note in answer.notes)),
    }
