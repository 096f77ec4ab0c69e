"""Grey-level co-occurrence (GLCM) features, averaged over the 13 directions."""

import numpy as np
from numpy.typing import NDArray

from models.errors import Unusable
from pipelines.features.discretisation import EPSILON, GreyLevels, entropy


def glcm_features(levels: GreyLevels, *, with_mcc: bool) -> dict[str, float]:
    """pyradiomics' 24 GLCM features. MCC needs an eigenproblem for each direction, so it can be left out."""
    p = _matrices(levels)
    grey, top = levels.grey, int(levels.grey[-1])
    cells = p.reshape(len(p), -1)
    marginal = p.sum(axis=2)
    mean = marginal @ grey
    centred = grey - mean[:, None]
    variance = (marginal * centred**2).sum(axis=1)
    covariance = np.einsum("ai,ai->a", (p @ centred[:, :, None])[:, :, 0], centred)

    whole = grey.astype(np.intp)
    sum_of = np.add.outer(whole, whole).ravel()
    difference_of = np.abs(np.subtract.outer(whole, whole)).ravel()
    p_sum = np.array([np.bincount(sum_of, row, 2 * top + 1) for row in cells])
    p_difference = np.array([np.bincount(difference_of, row, top) for row in cells])
    sums = np.arange(2 * top + 1.0) - 2 * mean[:, None]
    tendency = p_sum * sums * sums
    k = np.arange(float(top))
    difference_mean = p_difference @ k

    joint_entropy = np.array([entropy(row[row > 0]) for row in cells])
    marginal_entropy = entropy(marginal)
    varied = np.count_nonzero(marginal, axis=1) > 1
    information = np.where(varied, np.maximum(2 * marginal_entropy - joint_entropy, 0), 0)

    by_direction = {
        "Autocorrelation": covariance + mean**2,
        "ClusterProminence": (tendency * sums * sums).sum(axis=1),
        "ClusterShade": (tendency * sums).sum(axis=1),
        "ClusterTendency": tendency.sum(axis=1),
        "Contrast": p_difference @ k**2,
        "Correlation": np.where(varied, covariance / (variance + EPSILON), 1),
        "DifferenceAverage": difference_mean,
        "DifferenceEntropy": entropy(p_difference),
        "DifferenceVariance": (p_difference * (k - difference_mean[:, None]) ** 2).sum(axis=1),
        "Id": p_difference @ (1 / (1 + k)),
        "Idm": p_difference @ (1 / (1 + k**2)),
        "Idmn": p_difference @ (1 / (1 + (k / top) ** 2)),
        "Idn": p_difference @ (1 / (1 + k / top)),
        "Imc1": -information / np.where(varied, marginal_entropy, 1),
        "Imc2": np.sqrt(-np.expm1(-2 * information)),
        "InverseVariance": p_difference[:, 1:] @ (1 / k[1:] ** 2),
        "JointAverage": mean,
        "JointEnergy": np.einsum("ac,ac->a", cells, cells),
        "JointEntropy": joint_entropy,
        "MaximumProbability": cells.max(axis=1),
        "SumAverage": 2 * mean,
        "SumEntropy": entropy(p_sum),
        "SumSquares": variance,
    }
    if with_mcc:
        by_direction["MCC"] = _maximal_correlation(p, marginal)
    return dict(zip(by_direction, np.mean(list(by_direction.values()), axis=1), strict=True))


def _matrices(levels: GreyLevels) -> NDArray[np.float64]:
    """The symmetric, normalised matrix of each direction in which the region has a pair of neighbours."""
    side = len(levels.grey) + 1
    matrices, used = np.empty((len(levels.lines), side - 1, side - 1)), 0
    for line in levels.lines:
        pairs = np.multiply(line[:-1], side, dtype=np.uint32) + line[1:]
        counts = np.bincount(pairs, minlength=side * side).reshape(side, side)[1:, 1:]
        if total := counts.sum():
            np.divide(counts + counts.T, 2 * total, out=matrices[used])
            used += 1
    if not used:
        raise Unusable("No two voxels of the region are neighbours.")
    return matrices[:used]


def _maximal_correlation(p: NDArray[np.float64], marginal: NDArray[np.float64]) -> NDArray[np.float64]:
    """The MCC's matrix Q is similar to the square of a symmetric one, whose eigenvalues are cheaper."""
    if p.shape[1] < 2:
        return np.ones(len(p))
    scales = 1 / np.sqrt(np.where(marginal > 0, marginal, 1))
    spectra = [np.linalg.eigvalsh(m * scale * scale[:, None]) for m, scale in zip(p, scales, strict=True)]
    return np.sort(np.abs(spectra), axis=1)[:, -2]
