"""Neighbouring grey-tone difference (NGTDM) features."""

import numpy as np

from pipelines.features.discretisation import GreyLevels

_COARSENESS_WHEN_FLAT = 1e6


def ngtdm_features(levels: GreyLevels) -> dict[str, float]:
    """pyradiomics' 5 NGTDM features."""
    region_mask, grey, count = levels.region_mask, levels.grey, len(levels.ranks)
    flat = np.concatenate([[0], grey]).astype(np.uint16).take(levels.flat)
    neighbours = region_mask.neighbour_counts
    own, around = flat.take(region_mask.positions) * neighbours, region_mask.neighbour_sums(flat)
    excess = np.maximum(own, around) - np.minimum(own, around)
    s = np.bincount(levels.ranks, excess / np.maximum(neighbours, 1))[1:]
    p = levels.counts / count
    weighted, total = p @ s, s.sum()
    distance = np.abs(np.subtract.outer(grey, grey))
    p_either = np.add.outer(p, p)
    pairs = len(grey) * (len(grey) - 1)
    change = np.abs(np.subtract.outer(grey * p, grey * p)).sum()
    return {
        "Busyness": weighted / change if change else 0.0,
        "Coarseness": 1 / weighted if weighted else _COARSENESS_WHEN_FLAT,
        "Complexity": (distance * np.add.outer(p * s, p * s) / p_either).sum() / count,
        "Contrast": p @ distance**2 @ p * total / count / pairs if pairs else 0.0,
        "Strength": (p_either * distance**2).sum() / total if total else 0.0,
    }
