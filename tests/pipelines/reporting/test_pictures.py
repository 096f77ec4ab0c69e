import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from pydicom import dcmread

from pipelines.geometry.location import points_of
from pipelines.records.inputs import RunInput
from pipelines.records.region import Kind
from pipelines.reporting.anatomy import SEGMENT_STYLES
from pipelines.reporting.panel import SIDE, Panel
from pipelines.reporting.pictures import outline_picture
from pipelines.reporting.views import View
from pipelines.runner.run import run_pipelines
from pipelines.settings import AnalysisSettings
from pipelines.synthetic.mri import MriPhantom, PhantomLesion, write_mri_phantom
from tests.support.imaging import edit
from tests.support.reports import read, write
from tests.support.validators import assert_valid

SETTINGS = AnalysisSettings(features={"presets": (), "resnet": False})
LEFT_BACK_UP = PhantomLesion(centre_mm=(11, 7, 6), diameter_mm=10)


def pixels(png):
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB")).astype(int)


def panel(picture, number):
    return pixels(picture.png)[:, number * (SIDE + 4) :][:, :SIDE]


def drawn(image, kind):
    """Rows and columns that have a kind's colour."""
    return np.argwhere(np.abs(image - SEGMENT_STYLES[kind].colour).max(axis=-1) < 40)


def middle(image, kind):
    found = drawn(image, kind)
    return (found.min(axis=0) + found.max(axis=0)) / 2


def analyse(folder, **spec):
    study = write_mri_phantom(folder, MriPhantom(small=True, **spec))
    inputs = RunInput(study_uid=study.study_uid, files=study.files, settings=SETTINGS)
    return study, run_pipelines(inputs, ["gland"])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_mri_phantom(
        tmp_path_factory.mktemp("study"), MriPhantom(small=True, lesions=(LEFT_BACK_UP,))
    )


def test_each_plane_is_shown_as_radiologists_see_it(study):
    picture = outline_picture("T2", study.t2, [*study.lesions, study.gland])
    down, right = np.transpose(
        [middle(panel(picture, n), Kind.LESION) - middle(panel(picture, n), Kind.GLAND) for n in range(3)]
    )
    assert (right > 15).all()
    assert down[0] > 15 and (down[1:] < -15).all()


def test_images_stored_the_other_way_round_look_the_same(study):
    grid = study.t2.grid
    origin = grid.to_patient(np.array(grid.shape) - 1).tolist()
    turned = grid.model_copy(
        update={"origin_mm": tuple(origin), "axes": tuple(map(tuple, -np.array(grid.axes)))}
    )
    volume = replace(study.t2, values=study.t2.values[::-1, ::-1, ::-1], grid=turned)
    usual, other = (outline_picture("T2", one, [*study.lesions, study.gland]) for one in (study.t2, volume))
    assert np.abs(pixels(usual.png) - pixels(other.png)).mean() < 1


def test_beyond_the_images_a_panel_looks_like_no_signal(study):
    view = View.of(study.t2.grid, "axial", np.zeros(3), 200)
    corners = [Panel.of(study.t2, view, window).image.getpixel((0, 0)) for window in ((0, 900), (900, 0))]
    assert corners == [(0, 0, 0), (255, 255, 255)]


def test_the_scale_bar_and_the_outline_are_true_to_size(study):
    (lesion,) = study.lesions
    shown = Panel.of(
        study.t2, View.of(study.t2.grid, "axial", points_of(lesion).mean(axis=0), 78), (1e6, 2e6)
    )
    shown.outline([lesion])
    shown.label("", scale=True)
    image = np.asarray(shown.image).astype(int)
    assert (image[SIDE - 11] == 255).all(axis=-1).sum() == pytest.approx(40, abs=1)
    assert np.ptp(drawn(image, Kind.LESION), axis=0) == pytest.approx([40, 40], abs=5)


@pytest.mark.parametrize(
    "form", [{}, {"outlines": "gland", "marks": "presentation state"}], ids=["outline", "mark"]
)
def test_a_lesion_is_drawn_where_it_is_dark_and_placed_on_the_diagram(tmp_path, form):
    _, result = analyse(tmp_path, lesions=(LEFT_BACK_UP,), tilt_degrees=15, high_b=True, **form)
    part = result.of("gland")
    whole, picture = part.pictures
    (group,) = (group for group in part.groups if group.lesion)
    assert whole.of_study and picture.tracking_uid == group.lesion.tracking_uid
    assert picture.subtitle == str(group.lesion.location)
    found = {finding.label: str(finding.value) for finding in group.findings}
    assert [tile.value for tile in picture.tiles] == [found["Longest diameter"], found["Median ADC"]]
    for image in (panel(picture, 0), panel(picture, 1)):
        row, column = middle(image, Kind.LESION).astype(int) + 6
        assert image[row, column, 2] < image[row, SIDE - column, 2] / 1.5
    high_b = panel(picture, 2)
    row, column = middle(high_b, Kind.LESION).astype(int)
    assert high_b[row, column, 2] > 1.5 * high_b[row, SIDE - column, 2]
    diagram = pixels(picture.diagram)
    assert (middle(diagram, Kind.LESION) > middle(diagram, Kind.GLAND) + 4).all()


def test_a_diffusion_slice_that_only_grazes_the_lesion_is_not_the_one_shown(tmp_path):
    lesion = PhantomLesion(centre_mm=(11, 7, 2.5), diameter_mm=7)
    study = write_mri_phantom(tmp_path, MriPhantom(small=True, lesions=(lesion,), high_b=True))
    for path in (*study.adc_files, *study.high_b_files):
        edit(path, ImagePositionPatient=np.add(dcmread(path).ImagePositionPatient, (0, 0, 0.9)).tolist())
    inputs = RunInput(study_uid=study.study_uid, files=study.files, settings=SETTINGS)
    _, picture = run_pipelines(inputs, ["gland"]).of("gland").pictures
    t2, adc, high_b = (np.ptp(drawn(panel(picture, n), Kind.LESION), axis=0).prod() for n in range(3))
    assert min(adc, high_b) > t2 / 2


def test_only_the_three_largest_lesions_get_a_picture(tmp_path):
    places = ((-12, 6, 0), (12, 6, 0), (-7, -8, 0), (7, -8, 0))
    lesions = [
        PhantomLesion(centre_mm=at, diameter_mm=mm) for at, mm in zip(places, (5, 11, 7, 9), strict=True)
    ]
    study, result = analyse(tmp_path / "study", lesions=lesions)
    images = read(write(result, study.files, tmp_path), "key_image")
    assert [image.SeriesDescription.split(": ")[1].split(" v1")[0] for image in images] == [
        "Prostate",
        "Lesion 2",
        "Lesion 4",
        "Lesion 3",
    ]
    assert len({image.SeriesInstanceUID for image in images}) == 4


def test_with_no_lesion_mid_gland_is_shown_and_the_report_is_small(tmp_path):
    study, result = analyse(tmp_path / "study", lesions=())
    objects = write(result, study.files, tmp_path)
    whole, mid_gland = read(objects, "key_image")
    assert "Add PSA for PSA density" in whole.ImageComments
    assert "Mean ADC" in mid_gland.ImageComments and "does not rule one out" in mid_gland.ImageComments
    assert sum(one.path.stat().st_size for one in objects) < 2_500_000
    assert_valid(*(one.path for one in objects))
