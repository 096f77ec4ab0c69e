"""Finding the ImageNet weights of ResNet50."""

from contextlib import suppress
from pathlib import Path

from models.durable import fsync_path
from models.errors import TryLater
from pipelines.settings import FeatureSettings
from pipelines.settings.paths import sha256_of_files

REPOSITORY = "timm/resnet50.tv_in1k"
FILE_NAME = "model.safetensors"
SHA256 = "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888"

_REMEDY = (
    f"Put {FILE_NAME} of {REPOSITORY} in a folder and name that as features.resnet_weights, "
    "or set features.resnet = false."
)


def weights_file(settings: FeatureSettings, *, fetch: bool = False) -> Path:
    """Find the weights in the site's folder or the model hub's cache, and verify them. Raises TryLater.

    The hub is contacted only with `fetch`, which no run sets.
    """
    path = _from_hub(fetch) if settings.resnet_weights is None else settings.resnet_weights / FILE_NAME
    try:
        digest = sha256_of_files(path)
    except OSError as error:
        raise TryLater(f"The ResNet50 weights {path} cannot be read: {error.strerror}. {_REMEDY}") from error
    if digest != SHA256:
        raise TryLater(f"{path} is damaged or another model: its SHA-256 is not {SHA256}. {_REMEDY}")
    return path


def _from_hub(fetch: bool) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(REPOSITORY, FILE_NAME)
    with suppress(OSError):
        if isinstance(cached, str) and sha256_of_files(Path(cached)) == SHA256:
            return Path(cached)
    if not fetch:
        state = "damaged" if isinstance(cached, str) else "not installed"
        raise TryLater(f"The ResNet50 weights are {state}. `prostated check` fetches them.")
    try:
        path = Path(hf_hub_download(REPOSITORY, FILE_NAME, force_download=isinstance(cached, str)))
        fsync_path(path)
        return path
    except Exception as error:  # The hub's client passes on the errors of several transports.
        raise TryLater(
            f"The ResNet50 weights could not be had from the model hub ({type(error).__name__}). {_REMEDY}"
        ) from error
