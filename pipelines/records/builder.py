"""Build a pipeline's result step by step."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version

from models.errors import MissingValues, NotApplicable, Unusable
from pipelines.records.findings import Algorithm, Finding, Group, NotAssessed, Picture, ValueUsed
from pipelines.records.lesion import StoredLesion
from pipelines.records.region import StoredRegion
from pipelines.records.result import FeatureSet, PipelineResult, SeriesUsed, StoredRegistration
from pipelines.records.revision import REVISION

MEASURED = Algorithm(name="prostated", version=version("prostated"))


@dataclass
class ResultBuilder:
    """The fields of a PipelineResult as lists. `finish` removes repeated sentences and values."""

    pipeline: str
    summary: list[str] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    not_assessed: list[NotAssessed] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    series: list[SeriesUsed] = field(default_factory=list)
    values_used: list[ValueUsed] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    features: list[FeatureSet] = field(default_factory=list)
    missing_features: list[NotAssessed] = field(default_factory=list)
    model_inputs: dict[str, float] = field(default_factory=dict)
    regions: list[StoredRegion] = field(default_factory=list)
    lesions: list[StoredLesion] = field(default_factory=list)
    registrations: list[StoredRegistration] = field(default_factory=list)

    @classmethod
    def continuing(cls, result: PipelineResult) -> "ResultBuilder":
        lists = {name: list(value) for name, value in result if isinstance(value, tuple)}
        return cls(result.pipeline, model_inputs=dict(result.model_inputs), **lists)

    def add_group(
        self,
        title: str,
        findings: Iterable[Finding],
        *,
        algorithm: Algorithm = MEASURED,
        region: StoredRegion | None = None,
        lesion: StoredLesion | None = None,
        notes: Iterable[str] = (),
        brief: str = "",
        caveat: str = "",
    ) -> None:
        """Add the findings of one region or one model. Empty notes are dropped."""
        notes = tuple(filter(None, notes))
        self.groups.append(
            Group(
                title=title,
                algorithm=algorithm,
                findings=tuple(findings),
                region=region,
                lesion=lesion,
                notes=notes,
                brief=brief,
                caveat=caveat,
            )
        )

    def add_remarks(self, *notes: str) -> None:
        """Add notes that the study's key image omits, as they do not change how its numbers are read."""
        self.notes += notes
        self.remarks += notes

    def add_not_assessed(self, subject: str, reason: str, *, minor: bool = False) -> None:
        self.not_assessed.append(NotAssessed(subject=subject, reason=reason, minor=minor))

    @contextmanager
    def assessing(self, subject: str, *, offer: str = "") -> Iterator[None]:
        """Catch Unusable in the block, and report its message as the reason why `subject` is not assessed.

        With an `offer`, a block that lacks one clinical value gives the line "Add PSA for {offer}". Such a
        block checks its values with `require_all`, so that it knows every value that is missing.
        """
        try:
            yield
        except MissingValues as error:
            lacks = error.labels[0] if offer and len(error.labels) == 1 else ""
            self.not_assessed.append(
                NotAssessed(subject=subject, reason=str(error), minor=True, lacks=lacks, offer=offer)
            )
        except Unusable as error:
            self.add_not_assessed(subject, str(error), minor=isinstance(error, NotApplicable))

    def add_picture(self, title: str, draw: Callable[[], Picture | None]) -> None:
        """Draw a key image. If that fails, the report says so and keeps its findings."""
        try:
            self.pictures += filter(None, [draw()])
        except Unusable as error:
            self.add_not_assessed(f"Key image: {title}", str(error))
        except Exception as error:  # Plotting libraries raise anything, in words that may quote the data.
            self.add_not_assessed(f"Key image: {title}", f"It could not be drawn ({type(error).__name__}).")

    def finish(self) -> PipelineResult:
        fields = vars(self) | {"series": list({series.role: series for series in self.series}.values())}
        for name in ("summary", "not_assessed", "notes", "remarks", "values_used", "missing_features"):
            fields[name] = list(dict.fromkeys(fields[name]))
        return PipelineResult.model_validate(fields | {"revision": REVISION})
