from dataclasses import replace

import huggingface_hub
import numpy as np
import pytest
import SimpleITK as sitk

from models.errors import TryLater
from pipelines.features import resnet
from pipelines.features.weights import weights_file
from pipelines.geometry.itk import grid_of, to_itk
from pipelines.records.volume import Volume
from pipelines.settings import FeatureSettings
from tests.support.glands import ellipsoid, made_up
from tests.support.needs import missing
from tests.support.stock import stock_resnet

SHAPE = (7, 90, 80)
VOLUME, REGION = made_up(
    np.random.default_rng(0).random(SHAPE) * 900, ellipsoid(SHAPE, (4, 40, 44), (2.5, 30, 20))
)


@pytest.fixture(scope="module")
def weights():
    try:
        return weights_file(FeatureSettings(), fetch=True)
    except TryLater as error:
        missing(str(error))


def test_features_are_those_of_torchvisions_plain_network(weights):
    (found,) = resnet.extract_many(VOLUME, [(REGION, "original")], FeatureSettings(), role="t2")
    plain = stock_resnet(resnet.network_input(VOLUME, REGION), weights)
    assert tuple(found.values) == resnet.FEATURE_NAMES
    np.testing.assert_allclose(list(found.values.values()), plain, rtol=1e-3, atol=1e-4)
    assert found.settings_fingerprint == resnet.FINGERPRINT


def test_the_picture_is_the_square_around_the_largest_cross_section():
    values = np.zeros(SHAPE)
    values[4] = REGION.mask[4]
    picture = resnet.network_input(replace(VOLUME, values=values.astype(np.float32)), REGION)
    inside = picture > 0
    assert (picture.shape, picture.min(), picture.max()) == ((224, 224), -1, 1)
    assert inside.any(axis=1).all()
    assert inside.any(axis=0).mean() == pytest.approx(41 * 0.6 / (61 * 0.5), abs=0.03)


def test_the_picture_does_not_depend_on_storage_order_or_gain():
    image, labels = (
        sitk.DICOMOrient(to_itk(array, VOLUME.grid), "ARI") for array in (VOLUME.values, REGION.mask)
    )
    turned = Volume(sitk.GetArrayFromImage(image) * 4, grid_of(image))
    region = replace(REGION, mask=sitk.GetArrayFromImage(labels) > 0, grid=turned.grid)
    assert np.array_equal(resnet.network_input(turned, region), resnet.network_input(VOLUME, REGION))


def test_a_voxel_in_a_corner_has_features_and_an_empty_region_has_a_reason(weights):
    corner, empty = (replace(REGION, mask=ellipsoid(SHAPE, (at, 0, 0), (0.5,) * 3)) for at in (0, 99))
    one, none = resnet.extract_many(
        VOLUME, [(corner, "original"), (empty, "opened")], FeatureSettings(), role="adc"
    )
    assert (len(one.values), len(none.values), len(none.undefined), none.outline) == (2048, 0, 2048, "opened")


def no_hub(*_):
    raise ConnectionError


def test_weights_from_a_folder_or_an_earlier_download_need_no_hub(weights, tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", no_hub)
    (tmp_path / "model.safetensors").symlink_to(weights)
    assert weights_file(FeatureSettings(resnet_weights=tmp_path)).parent == tmp_path
    assert weights_file(FeatureSettings()) == weights


def test_the_hub_is_contacted_only_when_asked_to_fetch_the_weights(monkeypatch):
    tries = []
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, **__: tries.append(1) or no_hub())
    with pytest.raises(TryLater, match="`prostated check` fetches them"):
        resnet.extract_many(VOLUME, [(REGION, "original")], FeatureSettings(), role="t2")
    assert not tries
    with pytest.raises(TryLater, match=r"features\.resnet_weights"):
        weights_file(FeatureSettings(), fetch=True)
    assert len(tries) == 1


def test_a_download_that_a_power_cut_left_empty_is_fetched_again(weights, tmp_path, monkeypatch):
    empty = tmp_path / "model.safetensors"
    empty.touch()
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: str(empty))
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", lambda *_, force_download: weights if force_download else empty
    )
    with pytest.raises(TryLater, match=r"damaged\. `prostated check` fetches them"):
        weights_file(FeatureSettings())
    assert weights_file(FeatureSettings(), fetch=True) == weights


def test_missing_or_other_weights_are_refused(tmp_path):
    settings = FeatureSettings(resnet_weights=tmp_path)
    with pytest.raises(TryLater, match="cannot be read"):
        weights_file(settings)
    (tmp_path / "model.safetensors").write_bytes(b"half a download")
    with pytest.raises(TryLater, match="damaged or another model"):
        resnet.extract_many(VOLUME, [(REGION, "original")], settings, role="t2")
