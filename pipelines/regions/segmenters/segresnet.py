"""The TAPS network in torch, which runs it several times faster than ONNX Runtime on a CPU.

It runs in float32 everywhere. In bfloat16 it is faster on some CPUs, but some dozens of voxels then change
sides, and an outline that we sent without a checksum is recognised only by an identical mask.
"""

import math
from collections.abc import Iterator
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch.nn import functional

from pipelines.settings.device import best_device, full_precision

# Found without `import taps`, which reconfigures logging.
ONNX_FILE = Path(str(distribution("lavlab-taps").locate_file("taps/resources/model_v1.onnx")))
_BLOCKS_PER_LEVEL = (1, 2, 2, 4)
_NORM_GROUPS = 8
# A slab of this many values stays in a CPU's cache from one step to the next.
_CACHED_VALUES = 1 << 18


def gland_logits(window: NDArray[np.float32]) -> NDArray[np.float32]:
    """The log-odds of gland for each voxel of one window."""
    with full_precision():
        image = torch.from_numpy(window)[None, None].to(best_device())
        return _forward(image, iter(load_weights()))[0].cpu().numpy()


@cache
def load_weights() -> tuple[torch.Tensor, ...]:
    """The ONNX file's tensors, in the order in which the network uses them."""
    graph = onnx.load(ONNX_FILE).graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    arrays = [onnx.numpy_helper.to_array(stored[n]) for node in graph.node for n in node.input if n in stored]
    tensors = (torch.tensor(array, device=best_device()) for array in arrays)
    return tuple(
        tensor.contiguous(memory_format=torch.channels_last_3d) if tensor.ndim == 5 else tensor.flatten()
        for tensor in tensors
    )


def _forward(image: torch.Tensor, weights: Iterator[torch.Tensor]) -> torch.Tensor:
    x, skips = _stem(image, next(weights)), []
    for level, blocks in enumerate(_BLOCKS_PER_LEVEL):
        if level:
            skips.append(x)
            x = functional.conv3d(x, next(weights), stride=2, padding=1)
        for _ in range(blocks):
            x = _residual_block(x, weights)
    while skips:
        x = functional.conv_transpose3d(x, next(weights), stride=2, padding=1, output_padding=1)
        x.add_(skips.pop())
        x = _residual_block(x, weights) if skips else _last_block_and_head(x, weights)
    return x


def _stem(image: torch.Tensor, kernel: torch.Tensor) -> torch.Tensor:
    """A second channel of zeros keeps torch from its slow routine for inputs that it takes to be small."""
    image, kernel = (torch.cat([one, torch.zeros_like(one)], dim=1) for one in (image, kernel))
    return functional.conv3d(image.contiguous(memory_format=torch.channels_last_3d), kernel, padding=1)


def _residual_block(x: torch.Tensor, weights: Iterator[torch.Tensor]) -> torch.Tensor:
    y = _activate(functional.conv3d(_activate(x, weights), next(weights), padding=1), weights)
    return functional.conv3d(y, next(weights), padding=1).add_(x)


def _last_block_and_head(x: torch.Tensor, weights: Iterator[torch.Tensor]) -> torch.Tensor:
    """The head is a weighted sum of channels, so it folds into the last convolution's kernel."""
    y = _activate(functional.conv3d(_activate(x, weights), next(weights), padding=1), weights)
    kernel, head, bias = next(weights), next(weights).flatten(), next(weights)
    folded = torch.tensordot(head, kernel, dims=1)[:, None]
    residual = functional.conv3d(y, folded, padding=1, groups=len(folded)).sum(dim=1)
    return residual + x.movedim(1, -1) @ head + bias


def _activate(x: torch.Tensor, weights: Iterator[torch.Tensor]) -> torch.Tensor:
    """Group norm, then Mish as y − 2y / ((1 + eʸ)² + 1), which takes a third of the time of torch's own."""
    y = functional.group_norm(x, _NORM_GROUPS, next(weights), next(weights))
    for slab in y.split(max(_CACHED_VALUES // y[:, :, 0].numel(), 1), dim=2):
        divisor = slab.mul(math.log2(math.e)).exp2_().add_(1).square_().add_(1)
        slab.addcdiv_(slab, divisor, value=-2)
    return y
