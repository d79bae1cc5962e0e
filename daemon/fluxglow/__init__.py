"""Everything that runs on the inspection station."""

import os

# onnxruntime reports to its makers unless this is set before it is first imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Our matrices are small. After each product OpenBLAS's other threads spin, on cores that the frame needs.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
