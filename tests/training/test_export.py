import numpy as np
import pytest
from skl2onnx import to_onnx
from sklearn.tree import DecisionTreeRegressor

from fluxglow.domain.errors import ModelError
from fluxglow_training.export import checked


def test_an_export_that_differs_from_its_source_on_one_row_fails():
    rows = np.arange(100, dtype=np.float32).reshape(-1, 1)
    answers = rows[:, 0] / 100
    graph = to_onnx(DecisionTreeRegressor().fit(rows, answers), rows[:1])
    outputs = checked(graph, rows, answers).check.outputs
    assert (outputs[0], outputs[-1]) == ([0], [pytest.approx(0.99)])
    answers[37] += 0.001
    with pytest.raises(ModelError, match="differs from its source"):
        checked(graph, rows, answers)
