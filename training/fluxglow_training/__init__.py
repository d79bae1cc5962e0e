"""Offline training, studies and qualification. Nothing here runs on a station."""

import fluxglow  # noqa: F401  (turns onnxruntime's telemetry off before any converter imports it)
