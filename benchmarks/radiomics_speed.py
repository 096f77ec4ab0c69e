"""The 1,409 DRBN features of the ProstateX-0000 gland against stock pyradiomics."""

import time

from pipelines.features.presets import preset
from pipelines.features.radiomics import extract_many
from pipelines.settings import FeatureSettings
from tests.support.glands import outline_of, t2_of
from tests.support.stock import TOLERANCE, stock_radiomics, worst_difference

TARGET = 12


def timed(work):
    """The result, and the lower CPU time of two runs."""
    seconds = []
    for _ in range(2):
        started = time.process_time()
        result = work()
        seconds.append(time.process_time() - started)
    return result, min(seconds)


def main():
    t2, gland, drbn = t2_of("ProstateX-0000"), outline_of("ProstateX-0000"), preset("drbn", FeatureSettings())
    (stock,), stock_s = timed(lambda: stock_radiomics(t2, [gland], drbn, role="t2"))
    print(f"Stock pyradiomics, {len(stock):,} features: {stock_s:.2f} CPU s")
    ours, seconds = timed(lambda: extract_many(t2, [(gland, "original")], drbn, role="t2")[0].values)
    difference, _ = worst_difference(ours, stock)
    print(
        f"prostated, {len(ours):,} features: {seconds:.2f} CPU s, "
        f"{stock_s / seconds:.1f}× faster (target {TARGET}×), values within {difference:.0e}"
    )
    raise SystemExit(stock_s / seconds < TARGET or difference >= TOLERANCE)


if __name__ == "__main__":
    main()
