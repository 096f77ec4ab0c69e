"""Extract features through the cache."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from models.errors import TryLater, Unusable
from pipelines.context.cache import Cache
from pipelines.features import radiomics
from pipelines.features.extractors import RESNET, settings_fingerprint
from pipelines.features.presets import preset
from pipelines.features.robustness import perturb_region
from pipelines.records.region import Region
from pipelines.records.result import FeatureSet
from pipelines.records.volume import Volume
from pipelines.settings import FeatureSettings

LONGEST_DIAMETER = "original_shape_LongestDiameter"


def with_diameter_only(features: FeatureSet, diameter_mm: float) -> FeatureSet:
    """Put a mark's diameter in place of the shape features: its ellipse is no shape, and has no volume."""
    values = {name: value for name, value in features.values.items() if "_shape" not in name}
    return features.model_copy(update={"values": values and {LONGEST_DIAMETER: diameter_mm} | values})


class FeatureRequest(NamedTuple):
    extractor: str
    compute: Callable[[], Sequence[FeatureSet]]

    @property
    def subject(self) -> str:
        return "ResNet50 features" if self.extractor == RESNET else f"Radiomics ({self.extractor} preset)"


@dataclass(frozen=True)
class Extraction:
    """Pipelines `request` features. The runner computes them, or leaves them until after the report."""

    cache: Cache
    settings: FeatureSettings
    _requests: list[FeatureRequest] = field(default_factory=list)

    def request(self, extractor: str, compute: Callable[[], Sequence[FeatureSet]]) -> None:
        """Ask for features to be stored with the pipeline's result, unless the site has turned them off."""
        if self._is_on(extractor):
            self._requests.append(FeatureRequest(extractor, compute))

    def take_requests(self) -> tuple[FeatureRequest, ...]:
        """The requests since the last call."""
        taken = tuple(self._requests)
        self._requests.clear()
        return taken

    def of(
        self,
        extractor: str,
        volume: Volume,
        regions: Sequence[Region],
        *,
        role: str,
        robust: bool = False,
        second_readers: Sequence[Region | None] = (),
    ) -> tuple[FeatureSet, ...]:
        """A preset's or ResNet50's features of each region; none where the site has turned them off.

        `robust` repeats them on the opened and closed outlines, and on `second_readers`, region by region.
        """
        if not (regions and self._is_on(extractor)):
            return ()
        outlines = [(region, "original") for region in regions]
        if robust and self.settings.robustness:
            outlines += [
                (changed, how) for region in regions for how, changed in perturb_region(region).items()
            ]
            for region, second in zip(regions, second_readers, strict=False):
                outlines += [(replace(second, name=region.name), "second reader")] if second else []
        named = (part for region, outline in outlines for part in (region, region.name, outline))
        key = (settings_fingerprint(extractor, self.settings), role, volume, *named)
        try:
            return self.cache.get(
                tuple[FeatureSet, ...], key, lambda: self._extract(extractor, volume, outlines, role)
            )
        except TryLater as error:
            # The measurements do not depend on these features, so the report does not wait for them.
            raise Unusable(
                "The ResNet50 weights are not installed; `prostated check` fetches them or says why."
            ) from error

    def _is_on(self, extractor: str) -> bool:
        return self.settings.resnet if extractor == RESNET else extractor in self.settings.presets

    def _extract(
        self, extractor: str, volume: Volume, outlines: Sequence[tuple[Region, str]], role: str
    ) -> tuple[FeatureSet, ...]:
        if extractor != RESNET:
            return radiomics.extract_many(volume, outlines, preset(extractor, self.settings), role=role)
        from pipelines.features import resnet

        return resnet.extract_many(volume, outlines, self.settings, role=role)
