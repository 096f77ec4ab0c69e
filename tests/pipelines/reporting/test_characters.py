import io

import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipelines.records.patient import Patient
from pipelines.records.result import SeriesUsed
from pipelines.reporting.characters import fit_text
from pipelines.reporting.text import render
from tests.support.reports import read, region_group, result_for, write
from tests.support.validators import assert_valid

OURS = "PI-RADS 4–5, ADC ≥ 900 µm²/s or 0.9 × 10⁻³ mm²/s"
PLAIN = "PI-RADS 4-5, ADC >= 900 um2/s or 0.9 x 10^-3 mm2/s"
SETS = [
    ("ISO_IR 100", "Müller^Jürgen", "PI-RADS 4-5, ADC >= 900 µm²/s or 0.9 × 10^-3 mm²/s"),
    ("ISO_IR 192", "Łukasiewicz^Józef=王^小東", OURS),
    ("ISO_IR 144", "Иванов^Пётр", PLAIN),
    (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎=やまだ^たろう", PLAIN),
    (["", "ISO 2022 IR 149"], "Hong^Gildong=洪^吉洞=홍^길동", PLAIN),
    ("GB18030", "Wang^XiaoDong=王^小东", OURS),
]


def renamed(phantom, folder, character_set, name):
    for path in phantom.t2_files:
        dataset = pydicom.dcmread(path)
        dataset.SpecificCharacterSet, dataset.PatientName = character_set, name
        dataset.save_as(folder / path.name)
    return [folder / path.name for path in phantom.t2_files]


def name_bytes(path):
    return pydicom.dcmread(path).get_item("PatientName").value


@pytest.mark.parametrize(("character_set", "name", "spelled"), SETS, ids=[str(case[0]) for case in SETS])
def test_the_patient_name_keeps_its_bytes_and_symbols_are_transliterated(
    phantom, tmp_path, character_set, name, spelled
):
    files = renamed(phantom, tmp_path, character_set, name)
    result = result_for(files, region_group(phantom.gland, phantom.t2), summary=(OURS,))
    written = write(result, files, tmp_path / "out")
    assert_valid(*(one.path for one in written))
    for one in written:
        dataset = pydicom.dcmread(one.path)
        assert (dataset.SpecificCharacterSet, dataset.PatientName) == (character_set, name)
        assert name_bytes(one.path) == name_bytes(files[0])
    assert spelled in render(read(written, "sr")[0])


@pytest.mark.parametrize(
    ("name", "character_set"), [("Müller^Jürgen", "ISO_IR 100"), ("Иванов", "ISO_IR 192")]
)
def test_a_merged_patient_s_report_keeps_the_images_set_if_that_holds_his_name(
    phantom, tmp_path, name, character_set
):
    result = result_for(phantom.t2_files)
    study = result.study.model_copy(update={"patient": Patient(id="SURVIVOR", name=name)})
    written = write(result.model_copy(update={"study": study}), phantom.t2_files, tmp_path)
    (report,) = read(written, "sr")
    assert (report.PatientID, report.PatientName) == ("SURVIVOR", name)
    assert report.SpecificCharacterSet == character_set


def test_letters_that_the_set_lacks_make_the_object_utf_8(phantom, tmp_path):
    files = renamed(phantom, tmp_path, "ISO_IR 100", "Müller^Jürgen")
    used = SeriesUsed(role="t2", uid=phantom.t2.series_uid, label="Серия 4")
    report = read(write(result_for(files, series=(used,), summary=(OURS,)), files, tmp_path / "out"), "sr")[0]
    assert (report.SpecificCharacterSet, report.PatientName) == ("ISO_IR 192", "Müller^Jürgen")
    assert "Серия 4" in render(report)
    assert OURS in render(report)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "wanted", [[], ["ISO_IR 13"], ["ISO 2022 IR 100", "ISO 2022 IR 87"], ["", "ISO 2022 IR 87"]]
)
@given(st.text("aµ²–×é山ｱЖ\t", min_size=1, max_size=80))
def test_any_text_is_read_back_as_it_was_written(wanted, text):
    dataset, file = pydicom.Dataset(), io.BytesIO()
    dataset.TextValue = text
    dataset.SpecificCharacterSet = fit_text(dataset, wanted)
    dataset.save_as(file, implicit_vr=True, little_endian=True)
    file.seek(0)
    assert pydicom.dcmread(file, force=True).TextValue == dataset.TextValue.rstrip()
    assert [sign for sign in dataset.TextValue if sign in "aé山ｱЖ"] == [
        sign for sign in text if sign in "aé山ｱЖ"
    ]
