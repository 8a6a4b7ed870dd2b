"""Every probe does real work in its real package."""

import pytest
from fixtures.scans import examined, scan
from support import environment

from interferencedoctor.discover.catalog import built_in

HOMES = dict.fromkeys(["torch", "onnxruntime", "numba", "av"], "ml") | {"mxnet": "mxnet"}
HOMES |= dict.fromkeys(["xgboost", "lightgbm", "tensorflow", "jax"], "more")


@pytest.mark.parametrize(
    ("library", "home"), [*((name, HOMES.get(name, "demo")) for name in built_in()), ("cv2", "old"), ("numpy", "old")]
)
def test_a_probe_runs_its_library(library, home):
    result = scan(library, "--quick", python=environment(home))
    assert examined(result) == {library}
    assert [each for each in result.report["failures"] if each["context"] != "fork"] == []
