"""Choose a study's axial T2, ADC and high-b image, with a reason for every series."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace

from models.errors import Unusable
from pipelines.imaging.anatomy import Anatomy, classify_anatomy
from pipelines.imaging.b_values import HIGH_B, MAX_ADC_B
from pipelines.imaging.candidates import THICK_SLICES, Candidate, find_candidates, find_high_b, rate_map
from pipelines.imaging.classification import (
    classify_stack,
    is_fat_suppressed,
    nearest_orientation,
    parse_series_name,
)
from pipelines.imaging.diffusion import compute_high_b, group_shells, load_trace, select_fit_stacks
from pipelines.imaging.planes import list_planes
from pipelines.imaging.series_names import SeriesType
from pipelines.imaging.split import Stack
from pipelines.imaging.stack import load_stack, single_stack
from pipelines.imaging.study import Series, Study
from pipelines.records.result import FITTED_ADC, Decision, SeriesUsed
from pipelines.records.volume import Volume
from pipelines.settings.names import SeriesSettings, first_match

# A sagittal or coronal T2 is shown in pictures only if it is this good.
_MAX_PIXEL_MM = 1.0
_MIN_SLICES = 10


@dataclass(frozen=True, eq=False)
class Choice:
    """The stacks that fill a role, or why none does.

    `fitted` is true if the role's image has to be computed from the stacks. `reasons` explains each series
    that was considered, by its UID.
    """

    stacks: tuple[Stack, ...] = ()
    why_not: str | None = None
    notes: tuple[str, ...] = ()
    reasons: dict[str, str] = field(default_factory=dict)
    b_values: tuple[float, ...] = ()
    fitted: bool = False

    @property
    def series(self) -> Series | None:
        return self.stacks[0].series if self.stacks else None

    def require_stacks(self) -> tuple[Stack, ...]:
        if not self.stacks:
            raise Unusable(self.why_not)
        return self.stacks


@dataclass(frozen=True, eq=False)
class Recognition:
    """The choice for each role. A series that would fill a role but cannot be loaded leaves it empty.

    `diffusion_uids` are all series that come from a diffusion scan, whether or not they fill a role.
    """

    t2_choice: Choice
    adc_choice: Choice
    high_b_choice: Choice
    anatomy: Anatomy
    decisions: tuple[Decision, ...]
    diffusion_uids: frozenset[str] = frozenset()

    @property
    def t2(self) -> Series | None:
        return self.t2_choice.series

    @property
    def adc(self) -> Series | None:
        """The map, or the diffusion series to fit one to."""
        return self.adc_choice.series

    @property
    def series_used(self) -> tuple[SeriesUsed, ...]:
        """The series that are measured, and how they were acquired, to store with a result."""
        choices = {"t2": self.t2_choice, "adc": self.adc_choice}
        return tuple(_describe_series(role, choice) for role, choice in choices.items() if choice.stacks)


def recognise(study: Study, settings: SeriesSettings) -> Recognition:
    """Choose the series from their headers alone. A series that fills two roles gets a decision for each."""
    reasons: dict[str, str] = {}
    found: dict[str, list[Candidate]] = defaultdict(list)
    for series in study.series:
        try:
            for candidate in find_candidates(series, settings):
                found[candidate.role].append(candidate)
        except Unusable as error:
            reasons[series.uid] = str(error)
    reasons |= {one.stack.series.uid: "It is calculated for a low b-value." for one in found["high_b"]}
    unneeded = "It is diffusion-weighted, and the study has an ADC map."
    reasons |= {one.stack.series.uid: unneeded for one in found["diffusion"]}

    t2 = _choose(found["t2"], "axial T2-weighted series")
    sources = [one.stack for one in found["diffusion"]]
    maps = _prefer_t2_frame(t2, [rate_map(one, sources) for one in found["adc"]])
    high = _prefer_t2_frame(t2, find_high_b(found["high_b"], found["diffusion"]))
    fit = Choice() if maps and high else _choose_fit(_prefer_t2_frame(t2, found["diffusion"]))
    adc = _choose(maps, "ADC map") if maps else fit
    high_b = _choose(high, "high-b image") if high or not fit.stacks else _as_high_b_source(fit)

    choices = {"t2": t2, "adc": adc, "high_b": high_b}
    reasons |= high_b.reasons | t2.reasons | adc.reasons
    decisions = []
    for series in study.series:
        roles = {
            role: choice.reasons[series.uid]
            for role, choice in choices.items()
            if any(stack.series is series for stack in choice.stacks)
        }
        decisions += [
            Decision(subject=series.label, reason=reason, role=role or None, uid=series.uid)
            for role, reason in (roles or {"": reasons[series.uid]}).items()
        ]
    diffusion = (one.stack.series.uid for role in ("adc", "high_b", "diffusion") for one in found[role])
    return Recognition(t2, adc, high_b, classify_anatomy(study), tuple(decisions), frozenset(diffusion))


def load_t2(recognition: Recognition) -> Volume:
    """Load the axial T2. Raise with the reason if there is none."""
    choice = recognition.t2_choice
    volume = load_stack(choice.require_stacks()[0])
    return replace(volume, notes=(*choice.notes, *volume.notes))


def load_t2_in(orientation: str, study: Study, axial: Volume, settings: SeriesSettings) -> Volume | None:
    """The last sharp T2 of that orientation in the axial one's frame of reference. It is never measured."""
    frame_uid = axial.grid.frame_of_reference_uid
    by_number = sorted(study.series, key=lambda one: int(one.header.get("SeriesNumber") or 0), reverse=True)
    for series in by_number:
        if series.modality != "MR" or first_match(settings.ignore, series.name):
            continue
        with suppress(Unusable):
            # Splitting a long series takes time, so its middle plane is looked at first.
            planes = list_planes(series)
            if not planes or nearest_orientation(planes[len(planes) // 2]) != orientation:
                continue
            stack = single_stack(series)
            plane = stack.first
            if (
                nearest_orientation(plane) == orientation
                and classify_stack(stack) is SeriesType.T2
                and plane.get("FrameOfReferenceUID") == frame_uid != ""
                and max(plane.spacing_mm) <= _MAX_PIXEL_MM
                and len(stack.planes) >= _MIN_SLICES
                and not (is_fat_suppressed(plane) or parse_series_name(plane).overview)
            ):
                return load_stack(stack)
    return None


def load_high_b(recognition: Recognition) -> Volume:
    """Load the scanner's high-b image, or compute one at b = 1400. Raise with the reason if neither works."""
    choice = recognition.high_b_choice
    stacks = choice.require_stacks()
    if choice.fitted:
        return compute_high_b(stacks)
    volume = load_trace(group_shells(stacks)[0]) if len(stacks) > 1 else load_stack(stacks[0])
    return replace(volume, notes=(*choice.notes, *volume.notes))


def _describe_series(role: str, choice: Choice) -> SeriesUsed:
    stack = choice.stacks[0]
    first = stack.first
    acquisition = {
        "field_strength_t": first.number("MagneticFieldStrength"),
        "echo_time_ms": first.echo_ms if len({plane.echo_ms for plane in stack.planes}) == 1 else None,
        "repetition_time_ms": first.repetition_ms,
        "slice_thickness_mm": first.thickness_mm,
        "pixel_spacing_mm": max(first.spacing_mm),
    }
    return SeriesUsed(
        role=role,
        uid=stack.series.uid,
        label=stack.series.label,
        acquisition={name: value for name, value in acquisition.items() if value},
        b_values=choice.b_values,
        fitted=choice.fitted,
    )


def _prefer_t2_frame(t2: Choice, candidates: list[Candidate]) -> list[Candidate]:
    """Outlines reach another series only within the T2's frame of reference."""
    frames = {str(stack.first.get("FrameOfReferenceUID")) for stack in t2.stacks}
    elsewhere = "is in another frame of reference than the T2"
    apart = {one: bool(frames - {str(one.stack.first.get("FrameOfReferenceUID"))}) for one in candidates}
    return [replace(one, drawbacks={elsewhere: apart[one]} | one.drawbacks) for one in candidates]


def _sort_candidates(candidates: list[Candidate]) -> list[Candidate]:
    """Sort the best first.

    A scan is repeated because the first was poor, so the last whole repeat wins. Of diffusion protocols
    that rank alike the first acquired wins, because the standard scan comes before the extra ones.
    """
    by_time = sorted(candidates, key=lambda one: one.acquisition_order)
    protocols = [None if one.role == "t2" else one.protocol for one in by_time]
    order = {one: protocols.index(protocol) for one, protocol in zip(by_time, protocols, strict=True)}
    latest = sorted(candidates, key=lambda one: one.acquisition_order, reverse=True)
    return sorted(latest, key=lambda one: (one.rank, order[one], one.error is not None))


def _choose(candidates: list[Candidate], what: str) -> Choice:
    if not candidates:
        return Choice(why_not=f"The study has no {what}.")
    best, *others = _sort_candidates(candidates)
    label, uid = best.stack.label, best.stack.series.uid
    reasons = {one.stack.series.uid: one.error or _why_not_chosen(one, best) for one in reversed(others)}
    if best.error:
        return Choice(why_not=best.error, reasons=reasons | {uid: best.error})
    notes = [
        f"{one.error} {label} was used in its place."
        for one in others
        if one.error and one.rank == best.rank and one.acquisition_order > best.acquisition_order
    ]
    b_values = f"b = {', '.join(f'{b:g}' for b in best.b_values)} s/mm²" if best.b_values else ""
    highest = max(best.b_values, default=0)
    if best.role == "t2" and best.drawbacks[THICK_SLICES]:
        notes.append(f"{label} has {best.stack.first.thickness_mm:g} mm slices, so outlines are coarse.")
    if best.role == "adc" and any(one.protocol != best.protocol for one in others):
        made = f"made with {b_values}" if b_values else "whose b-values are not stated"
        notes.append(f"The study has {len(candidates)} ADC maps. The one measured is {label}, {made}.")
    if best.role == "adc" and highest > MAX_ADC_B:
        notes.append(
            f"The ADC map was made with b = {highest:g} s/mm², which gives lower values than the "
            f"b-values up to {MAX_ADC_B} that PI-RADS recommends."
        )
    if best.role == "high_b" and 0 < highest < HIGH_B:
        notes.append(f"{label} states {b_values}; PI-RADS asks for a high-b image of {HIGH_B} or more.")
    repeats = [
        one for one in others if (one.rank, one.protocol) == (best.rank, best.protocol) and not one.error
    ]
    if best.role == "high_b":
        what = f"{'acquired' if best.directions else 'calculated'} {what}"
    reason = f"It is the {'best' if others else 'only'} {what}"
    if best.rule and best.role != "high_b":
        reason = f'It matches "{best.rule}" in series.{best.role}'
    elif repeats:
        reason = f"It is the last of {1 + len(repeats)} repeats of the {what}"
    detail = b_values or ", ".join(best.stack.part)
    reasons[uid] = f"{reason} ({detail})." if detail else f"{reason}."
    return Choice(best.directions or (best.stack,), None, tuple(notes), reasons, best.b_values)


def _why_not_chosen(one: Candidate, best: Candidate) -> str:
    label = best.stack.label
    if one.rule_rank > best.rule_rank:
        return f"The settings prefer {label}."
    if worse := next((name for name, has in one.drawbacks.items() if has and not best.drawbacks[name]), None):
        return f"It {worse}, unlike {label}."
    if one.rank != best.rank:
        return f"It has a higher b-value than {label}."
    if one.protocol == best.protocol:
        return f"It was repeated as {label}."
    when = "later" if best.role == "t2" else "first"
    return f"It has another protocol than {label}, which was acquired {when}."


def _choose_fit(candidates: list[Candidate]) -> Choice:
    """Choose one series with several b-values, or else series of one protocol with one b-value each."""
    by_series: dict[str, list[Stack]] = defaultdict(list)
    by_protocol: dict[tuple[object, ...], dict[float | None, Stack]] = defaultdict(dict)
    reasons: dict[str, str] = {}
    for one in _sort_candidates(candidates):
        by_series[one.stack.series.uid].append(one.stack)
        plane = one.stack.first
        if not one.stack.part:
            protocol = (str(plane.get("FrameOfReferenceUID")), plane.shape)
            by_protocol[*protocol, plane.echo_ms, plane.repetition_ms].setdefault(
                one.stack.b_value, one.stack
            )
        if one.error and len(one.stack.planes) == 1:
            reasons[one.stack.series.uid] = one.error
    fits = []
    for stacks in (*by_series.values(), *(list(group.values()) for group in by_protocol.values())):
        try:
            chosen = select_fit_stacks(stacks)
            fits.append((chosen, tuple(shell.b for shell in group_shells(chosen))))
        except Unusable as error:
            reasons.setdefault(stacks[0].series.uid, str(error))
    if not fits:
        return Choice(why_not=" ".join(["The study has no ADC map.", *reasons.values()][:2]), reasons=reasons)
    chosen, b_values = min(fits, key=lambda fit: fit[1][-1] > MAX_ADC_B)
    left = dict.fromkeys(by_series, f"The ADC is fitted to {chosen[0].series.label} instead.")
    taken = {stack.series.uid: FITTED_ADC for stack in chosen}
    return Choice(chosen, reasons=left | reasons | taken, b_values=b_values, fitted=True)


def _as_high_b_source(fit: Choice) -> Choice:
    reason = f"The study has no high-b image; one is computed at b = {HIGH_B} from these images."
    return replace(fit, reasons={stack.series.uid: reason for stack in fit.stacks}, b_values=(HIGH_B,))
