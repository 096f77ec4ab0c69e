"""One patient's files in, findings out.

A pipeline is a folder whose `pipeline.py` defines `PIPELINE`, or a plain module that does. The other folders
serve the pipelines.
"""

import os

# ONNX Runtime and the model hub's client report their use unless these are set before they are imported.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1", DO_NOT_TRACK="1")
# Huge pages for torch's large tensors, as NumPy has by default. Page faults otherwise take a quarter of the
# gland network's time. torch reads this when it makes its first tensor.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
