import errno

import pytest
from pydicom import config, dcmread

from pipelines.records.inputs import RunInput
from pipelines.reporting.text import render
from pipelines.runner.run import run_pipelines
from pipelines.settings import AnalysisSettings
from tests.support.reports import read, write
from tests.support.validators import assert_valid

SETTINGS = AnalysisSettings(features={"presets": (), "resnet": False})


def analyse(phantom, files):
    return run_pipelines(RunInput(study_uid=phantom.study_uid, files=files, settings=SETTINGS), ["gland"])


def said(objects):
    return " ".join(render(read(objects, "sr")[0]).split())


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize(
    "odd", ["a\r\nb\tc\x0c\x1b\x7f", "$x^$ <b>& 病変 \u202e\u2028", "left\\apex", "W" * 300], ids=range(4)
)
def test_odd_text_in_a_region_s_name_costs_nothing(phantom, tmp_path, odd):
    outlines = dcmread(phantom.outline_file)
    outlines.SpecificCharacterSet = "ISO_IR 192"
    with config.disable_value_validation():
        for roi in outlines.StructureSetROISequence:
            roi.ROIName = f"{roi.ROIName} {odd}" if "esion" in roi.ROIName else roi.ROIName
        outlines.save_as(tmp_path / "outlines.dcm")
    files = (*phantom.t2_files, tmp_path / "outlines.dcm")
    objects = write(analyse(phantom, files), files, tmp_path / "report")
    assert [one.kind for one in objects] == ["sr", "seg", "key_image", "key_image", "rtstruct", "pdf"]
    assert (
        "Longest diameter" in said(objects)
        and "could not be" not in said(objects)
        and "['" not in said(objects)
    )
    assert_valid(*(one.path for one in objects))


def test_the_sr_goes_out_and_names_what_could_not_be_drawn(phantom, tmp_path, monkeypatch):
    for name in ("gland.pictures.row_of", "reporting.key_image.draw", "reporting.pdf._pages"):
        monkeypatch.setattr(f"pipelines.{name}", failing(ValueError("Secret^Sam")))
    objects = write(analyse(phantom, phantom.files), phantom.files, tmp_path)
    assert [one.kind for one in objects] == ["sr", "seg", "rtstruct"]
    text = said(objects)
    assert all(words in text for words in ("mL", "Key image: Prostate", "Key image 1", "PDF"))
    assert "Secret" not in text


@pytest.mark.parametrize("name", ["gland", "key-image-1", "outlines", "report-pdf"])
def test_a_full_disk_is_not_taken_for_an_object_that_cannot_be_made(phantom, tmp_path, name):
    (tmp_path / f"{name}.dcm").symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space") as raised:
        write(analyse(phantom, phantom.files), phantom.files, tmp_path)
    assert raised.value.errno == errno.ENOSPC
