"""Under the standard policy, with the real image. No reviewer is there, so a prompt would hang."""

TRAIN = """
import joblib, pandas as pd
from sklearn.linear_model import LinearRegression
rows = pd.read_csv("rows.csv")
joblib.dump(LinearRegression().fit(rows[["x"]], rows.y), "model.joblib")
"""
PREDICT = """
import os, shutil, joblib, pandas as pd
guess = joblib.load("model.joblib").predict(pd.DataFrame({"x": [10]}))
pd.DataFrame({"y": guess.round()}).to_csv("/tmp/answer.csv", index=False)
shutil.move("/tmp/answer.csv", "answer.csv")
os.remove("model.joblib")
"""


async def test_a_whole_session_of_ordinary_habits_troubles_nobody(team, tmp_path):
    (tmp_path / "rows.csv").write_text("x,y\n1,2\n2,4\n")
    (tmp_path / "answer.csv").write_text("y\n")
    team.set_policy("expiry_seconds = 5")

    async with team.session(work_dir=tmp_path, writable=["answer.csv"]) as session:
        assert "'answer.csv' (yours to change), 'rows.csv'" in session.instructions
        assert "duckdb" in session.instructions
        module = await session.run("import tidal_charts\nimport requests\nrequests.get('http://a')")
        command = await session.run("in2csv rows.xlsx", "sh")
        ran = [await session.run("pip install -q pandas joblib", "sh")]
        ran += [await session.run(TRAIN), await session.run(PREDICT)]

    assert (module.status, command.status) == ("denied", "denied")
    assert "`tidal_charts`" in module.output
    assert "scikit-learn" in module.output
    assert "jq, sqlite3" in command.output
    assert [(result.status, result.exit_code) for result in ran] == [("finished", 0)] * 3
    assert (tmp_path / "answer.csv").read_text() == "y\n20.0\n"
    assert not (tmp_path / "model.joblib").exists()
