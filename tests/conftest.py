import fluxglow  # noqa: F401  (telemetry off before any test imports onnxruntime)

pytest_plugins = [
    "tests.support.fixtures",
    "tests.support.fpi",
    "tests.support.mfl",
    "tests.support.station",
    "tests.support.tubes",
]
