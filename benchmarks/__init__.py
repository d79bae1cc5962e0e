import fluxglow  # noqa: F401  (telemetry off before a peer imports onnxruntime)
