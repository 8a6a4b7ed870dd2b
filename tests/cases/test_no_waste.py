"""Healthy programs on real libraries, in which no rule for waste may find an error or a warning."""

import textwrap

import pytest

pytestmark = pytest.mark.timed

DATA = "import numpy\ndata = numpy.random.default_rng(0).random((20000, 30))\n"
DEMO = {
    "products": """
        square = data[:900] @ data[:900].T
        for _ in range(40):
            square @ square
    """,
    "factors": """
        import scipy.linalg
        scipy.linalg.svd(numpy.resize(data, (1300, 1301)) + numpy.eye(1300, 1301))
    """,
    "spectra": """
        import scipy.fft
        for _ in range(150):
            scipy.fft.rfft(data.ravel()[:500_000])
    """,
    "forest": """
        import sklearn.ensemble
        sklearn.ensemble.RandomForestClassifier(30, n_jobs=2).fit(data, data[:, 0] > data[:, 1])
    """,
    "video": """
        import cv2
        frame = numpy.zeros((720, 1280, 3), "uint8")
        for _ in range(600):
            cv2.Canny(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), 50, 100)
    """,
}
MORE = {
    "boosting": """
        import xgboost
        xgboost.train({}, xgboost.DMatrix(data, data.sum(1)), 150)
    """,
    "leaves": """
        import lightgbm
        lightgbm.train({"verbose": -1}, lightgbm.Dataset(data, data.sum(1)), 400)
    """,
}
ML = {
    "queries": """
        import polars
        table = polars.DataFrame(data)
        for _ in range(200):
            table.sort("column_0").group_by(polars.col("column_1").round(2)).mean()
    """,
    "training": """
        import torch
        rows = torch.tensor(data, dtype=torch.float32)
        net = torch.nn.Sequential(torch.nn.Linear(30, 768), torch.nn.Linear(768, 9))
        for batch in torch.utils.data.DataLoader(rows, 32, num_workers=1):
            net(batch).sum().backward()
    """,
    "inference": """
        import onnxruntime
        session = onnxruntime.InferenceSession(bytes.fromhex(
            "08073a2c0a110a01780a017812017922064d61744d756c1201675a090a017812040a02080162090a0179"
            "12040a0208014202100d"))
        for _ in range(150):
            session.run(None, {"x": numpy.ones((700, 700), "float32")})
    """,
}
PROGRAMS = [
    pytest.param(python, source, id=name)
    for python, sources in {"demo": DEMO, "more": MORE, "ml": ML}.items()
    for name, source in sources.items()
]


@pytest.mark.parametrize("python, source", PROGRAMS)
def test_no_error_and_no_warning(programs, two_cpus, python, source):
    script = programs.write(DATA + textwrap.dedent(source))
    result = programs.run(script, python=python, prefix=two_cpus)
    assert result.report["program"]["exit_code"] == 0 and result.report["watch"]["code"]
    waste = [finding for finding in result.report["findings"] if finding["wastes"]]
    assert [finding["id"] for finding in waste if finding["severity"] != "note"] == []
