import pydicom
import pytest

from models.errors import Unusable
from pipelines.imaging import limits
from pipelines.imaging.recognise import load_t2, load_t2_in, recognise
from pipelines.imaging.scan import scan_folder
from pipelines.settings.names import SeriesSettings
from tests.support.imaging import ADC, DWI, T2, edit, grid, item, save, write_series
from tests.support.needs import data

SMALL = grid((6, 4, 4))


def recognised(folder, **rules):
    return recognise(scan_folder(folder).studies[0], SeriesSettings(**rules))


def numbers(found):
    return tuple(series and series.header.SeriesNumber for series in (found.t2, found.adc))


def reason(found, number):
    return next(one.reason for one in found.decisions if one.uid == f"2.25.3.{number}")


def test_the_sagittal_and_coronal_t2_of_prostatex_are_found_among_its_localizers():
    (study,), settings = scan_folder(data("prostatex/ProstateX-0001")).studies, SeriesSettings()
    axial, names = load_t2(recognise(study, settings)), {one.uid: one.name for one in study.series}
    found = (load_t2_in(orientation, study, axial, settings) for orientation in ("sagittal", "coronal"))
    assert [names[volume.series_uid] for volume in found] == ["t2_tse_sag", "t2_tse_cor"]


@pytest.mark.parametrize(("case", "t2", "adc", "count"), [("0000", 4, 7, 7), ("0001", 10, 8, 11)])
def test_the_t2_adc_and_high_b_of_prostatex_are_chosen(case, t2, adc, count):
    found = recognised(data(f"prostatex/ProstateX-{case}"))
    assert (*numbers(found), found.anatomy) == (t2, adc, "prostate")
    assert len(found.decisions) == count
    assert sorted(one.role for one in found.decisions if one.role) == ["adc", "high_b", "t2"]
    assert found.high_b_choice.series.header.SeriesNumber == adc + 1
    t2_used, adc_used = found.series_used
    assert (t2_used.acquisition["echo_time_ms"], adc_used.b_values, adc_used.fitted) == (
        104,
        (50, 800),
        False,
    )


@pytest.mark.parametrize(
    ("folder", "adc", "anatomy"),
    [
        ("ge-prostate-adc", 701, "prostate"),
        ("ge-prostate-dce-subtraction", None, "prostate"),
        ("toshiba-abdomen-adc", 602, "other"),
    ],
)
def test_real_ge_and_toshiba_series_are_recognised(folder, adc, anatomy):
    found = recognised(data(f"mr-other-vendors/{folder}"))
    assert (*numbers(found), found.anatomy) == (None, adc, anatomy)


def test_series_without_a_description_are_recognised_by_their_tags(tmp_path):
    write_series(tmp_path, 1, SMALL, **T2 | {"SeriesDescription": None})
    write_series(tmp_path, 2, SMALL, **ADC | {"SeriesDescription": None})
    assert numbers(recognised(tmp_path)) == (1, 2)


@pytest.mark.parametrize(
    ("on", "attributes", "why"),
    [
        (grid((6, 4, 4), turn=(90, 0, 0)), T2, "coronal, not axial"),
        (SMALL, T2 | {"EchoTime": 10, "RepetitionTime": 500}, "TE 10 ms, TR 500 ms"),
        (SMALL, T2 | {"ImageType": ["DERIVED", "SECONDARY", "REFORMATTED"]}, "reformat"),
        (SMALL, T2 | {"SeriesDescription": "t2_space_sag_MPR_tra"}, "reformat"),
        (SMALL, T2 | {"SeriesDescription": "t2_loc tra"}, "localizer"),
        (SMALL, T2 | {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}, "localizer"),
        (SMALL, T2 | {"ScanOptions": "FS"}, "fat-suppressed"),
        (SMALL, T2 | {"ScanningSequence": ["SE", "IR"], "InversionTime": 180}, "fat-suppressed"),
        (SMALL, T2 | {"SeriesDescription": None, "DiffusionBValue": 500.0}, "a fit needs two"),
        (SMALL, ADC | {"SeriesDescription": "Exponential Apparent Diffusion Coefficient"}, "exponential"),
        (SMALL, ADC | {"ImageType": ["DERIVED", "PRIMARY", "EADC"]}, "exponential"),
        (SMALL, DWI | {"SeriesDescription": "ep2d_diff_CALC_BVAL"}, "calculated high-b"),
        (SMALL, T2 | {"Modality": "CT"}, "CT, not MR"),
        (grid((3, 4, 4)), T2, "too few slices"),
    ],
)
def test_a_look_alike_is_not_taken_even_when_it_is_all_there_is(tmp_path, on, attributes, why):
    write_series(tmp_path, 1, on, **attributes)
    found = recognised(tmp_path)
    assert numbers(found) == (None, None)
    assert why in reason(found, 1)


@pytest.mark.parametrize(
    ("on", "attributes", "why"),
    [
        (grid((6, 4, 4), (6, 1, 1)), {}, "thick slices"),
        (grid((6, 4, 4), (3, 95, 95)), {}, "wide field of view"),
        (SMALL, {"SeriesDescription": "T2 HASTE AXIAL"}, "single-shot"),
        (SMALL, {"ImageType": ["DERIVED", "SECONDARY"]}, "processed copy"),
        (SMALL, {"ImageType": ["ORIGINAL", "PRIMARY", "M", "ND"]}, "no distortion correction"),
    ],
)
def test_the_dedicated_t2_beats_a_later_lesser_one(tmp_path, on, attributes, why):
    write_series(tmp_path, 1, SMALL, **T2)
    write_series(tmp_path, 2, on, **T2 | attributes)
    found = recognised(tmp_path)
    assert numbers(found)[0] == 1
    assert why in reason(found, 2)


def test_repeats_are_ordered_by_time_and_not_by_series_number(tmp_path):
    write_series(tmp_path, 1, SMALL, SeriesDate="20250102", SeriesTime="000500", **T2)
    write_series(tmp_path, 2, SMALL, SeriesDate="20250101", SeriesTime="235500", **T2)
    assert numbers(recognised(tmp_path))[0] == 1


def test_a_broken_repeat_gives_way_to_the_first_and_says_so(tmp_path):
    write_series(tmp_path, 1, SMALL, **T2)
    write_series(tmp_path, 2, SMALL, **T2)[2].unlink()
    volume = load_t2(recognised(tmp_path))
    assert volume.series_uid == "2.25.3.1"
    assert "5 of 6 slices" in volume.notes[0]


def test_a_broken_t2_is_not_replaced_by_an_overview(tmp_path):
    write_series(tmp_path, 2, grid((6, 4, 4), (7, 1, 1)), **T2)
    write_series(tmp_path, 1, SMALL, **T2)[2].unlink()
    found = recognised(tmp_path)
    assert found.t2 is None
    with pytest.raises(Unusable, match="5 of 6 slices"):
        load_t2(found)


def test_the_t2_echo_of_a_dual_echo_series_is_loaded(tmp_path):
    for echo, time in ((1, 12), (2, 96)):
        write_series(tmp_path, 1, SMALL, time, **T2 | {"EchoNumbers": echo, "EchoTime": time})
    assert (load_t2(recognised(tmp_path)).values == 96).all()


def test_the_adc_in_the_frame_of_the_t2_and_of_the_usual_b_values_is_preferred(tmp_path):
    write_series(tmp_path, 1, SMALL, **T2)
    write_series(tmp_path, 2, SMALL, SequenceName="*ep_b50_800", **ADC)
    write_series(tmp_path, 3, SMALL, SequenceName="*ep_b0_1400", **ADC)
    write_series(tmp_path, 4, grid((6, 4, 4), frame="2.25.8"), **ADC)
    assert numbers(recognised(tmp_path)) == (1, 2)


def write_map(folder, number, name, **attributes):
    return write_series(folder, number, SMALL, **ADC | {"SeriesDescription": name} | attributes)


def write_source(folder, number, b_values, name="DWI"):
    described = DWI | {"SeriesDescription": name}
    return [write_series(folder, number, SMALL, DiffusionBValue=float(b), **described) for b in b_values]


@pytest.mark.parametrize(
    ("standard", "high"),
    [
        ("diff_b50_800_ADC", "diff_b50_1400_ADC"),
        ("ADC", "ADC b=1500"),
        ("dADC 0-1000", "dADC 0-2000"),
        ("ADC", "ADC high b"),
        ("ADC b1400", "ADC b2000"),
        ("ADC b800", "ADC b500"),
    ],
)
@pytest.mark.parametrize("number", [1, 9])
def test_the_map_that_pirads_recommends_is_found_by_name_and_the_report_says_so(
    tmp_path, standard, high, number
):
    write_map(tmp_path, 5, standard)
    write_map(tmp_path, number, high)
    found = recognised(tmp_path)
    assert numbers(found)[1] == 5
    assert f"The one measured is Series 5 ({standard})" in found.adc_choice.notes[0]
    assert "repeat" not in reason(found, 5) + reason(found, number)


@pytest.mark.parametrize("link", ["next number", "GE number", "Philips number", "name", "reference"])
def test_a_maps_b_values_are_read_from_its_source_series(tmp_path, link):
    for at, b_values in enumerate([(0, 1400), (50, 800), (0, 2000)], 3):
        source, number = {
            "next number": (2 * at, 2 * at + 1),
            "GE number": (at, 100 * at),
            "Philips number": (100 * at + 1, 100 * at + 5),
        }.get(link, (at, 20 + at))
        name = f"DWI {'uvwxyz'[at]}"
        image = pydicom.dcmread(write_source(tmp_path, source, b_values, name)[0][0])
        references = [item(ReferencedSOPInstanceUID=image.SOPInstanceUID)] if link == "reference" else None
        write_map(
            tmp_path, number, f"{name}_ADC" if link == "name" else "ADC", SourceImageSequence=references
        )
    assert recognised(tmp_path).adc_choice.b_values == (50, 800)


def test_maps_are_repeats_only_if_their_protocol_is_the_same(tmp_path):
    write_map(tmp_path, 1, "ADC")
    write_map(tmp_path, 2, "ADC repeat")
    write_map(tmp_path, 3, "ADC", EchoTime=90)
    found = recognised(tmp_path)
    assert "last of 2 repeats" in reason(found, 2)
    assert "another protocol" in reason(found, 3)


@pytest.mark.parametrize(
    "name",
    [
        "Ax T2 Deep Resolve",
        "tra DeepResolve",
        "Ax Deep Resolve Boost",
        "T2 ax for fusion",
        "Ax fusion biopsy",
        "T2 ax match DWI",
        "Ax T2 for ADC overlay",
        "T2 tra seed loc",
        "T2 ax for MPR",
        "T2 ax water enema",
        "T2 tra ohne FS",
        "T2 tra exp",
    ],
)
def test_the_tags_of_a_t2_outweigh_the_words_in_its_name(tmp_path, name):
    write_series(tmp_path, 1, grid((12, 4, 4)), **T2 | {"SeriesDescription": name, "MRAcquisitionType": "2D"})
    assert numbers(recognised(tmp_path)) == (1, None)


@pytest.mark.parametrize(("second", "taken"), [("PRIMARY", True), ("SECONDARY", False)])
def test_a_filtered_t2_for_fusion_is_taken_and_a_fused_image_is_not(tmp_path, second, taken):
    write_series(
        tmp_path, 1, SMALL, **T2 | {"SeriesDescription": "T2 fusion", "ImageType": ["DERIVED", second]}
    )
    assert bool(recognised(tmp_path).t2) == taken


@pytest.mark.parametrize(
    "name", ["Ax DWI", "dADC", "T2 FLAIR", "T2 map", "WATER: Ax T2 Flex", "T2 SPAIR", "IVIM f"]
)
def test_a_name_decides_where_the_tags_of_a_t2_would_be_the_same(tmp_path, name):
    write_series(tmp_path, 1, grid((12, 4, 4)), **T2 | {"SeriesDescription": name})
    assert recognised(tmp_path).t2 is None


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"Rows": 5000, "Columns": 5000}, "the limit is 16,777,216"),
        ({"NumberOfFrames": 60_000}, "the limit is 50,000"),
        ({"PixelSpacing": ""}, "no valid Pixel Spacing"),
        ({"ImageOrientationPatient": ""}, "no valid Image Orientation"),
    ],
)
def test_a_series_that_cannot_be_read_is_reported_with_the_true_cause(tmp_path, attributes, cause):
    for path in (*write_series(tmp_path, 1, SMALL, **T2), *write_series(tmp_path, 2, SMALL, **ADC)):
        edit(path, **attributes)
    found = recognised(tmp_path)
    assert cause in found.t2_choice.why_not
    assert cause in found.adc_choice.why_not


def test_a_t2_that_inflates_past_the_limit_is_reported_with_the_true_cause(tmp_path, monkeypatch):
    (plain,) = write_series(tmp_path / "plain", on=grid((1, 512, 512)), **T2)
    save(tmp_path / "deflated", pydicom.dcmread(plain), pydicom.uid.DeflatedExplicitVRLittleEndian)
    monkeypatch.setattr(limits, "MAX_INFLATED_BYTES", 100_000)
    assert "past the limit of 100,000 bytes" in recognised(tmp_path / "deflated").t2_choice.why_not


def test_site_rules_choose_and_ignore(tmp_path):
    write_series(tmp_path, 1, SMALL, SeriesDescription="[Uro] Anatomie")
    write_series(tmp_path, 2, SMALL, **T2)
    write_series(tmp_path, 3, SMALL, SeriesDescription="Karte")
    write_series(tmp_path, 4, SMALL, **ADC)
    assert numbers(recognised(tmp_path)) == (2, 4)
    assert numbers(recognised(tmp_path, t2=["[uro] anat*"], adc=["KARTE"])) == (1, 3)
    assert numbers(recognised(tmp_path, ignore=["*_tra*"])) == (None, None)


def test_a_wide_rule_takes_no_sagittal_series_and_no_exponential_map(tmp_path):
    write_series(tmp_path, 1, grid((6, 4, 4), turn=(0, 90, 0)), **T2)
    write_series(tmp_path, 2, SMALL, **ADC | {"SeriesDescription": "eADC"})
    assert numbers(recognised(tmp_path, t2=["t2*"], adc=["*adc*"])) == (None, None)


@pytest.mark.parametrize(
    ("part", "description", "anatomy"),
    [
        ("PELVIS", "MRI pelvis", "unknown"),
        ("ABDOMEN", "MRT Becken", "unknown"),
        (None, None, "unknown"),
        ("ABDOMEN", "RM próstata", "prostate"),
        ("HIP", "MR Prostate", "prostate"),
        ("LSPINE", "MRI spine, prostate cancer", "other"),
        ("PELVIS", "MRI rectum", "other"),
        ("BRAIN", None, "other"),
    ],
)
def test_the_body_part_is_classified_from_the_headers(tmp_path, part, description, anatomy):
    write_series(tmp_path, 1, grid((1, 4, 4)), BodyPartExamined=part, StudyDescription=description)
    assert recognised(tmp_path).anatomy == anatomy
