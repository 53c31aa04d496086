import numpy as np
import pandas as pd
import pytest

import tailhedge as th


@pytest.mark.parametrize(("name", "read"), [("a.csv", pd.read_csv), ("a.PARQUET", pd.read_parquet)])
def test_the_file_gives_back_every_path_and_so_the_scores(small_run, tmp_path, name, read):
    th.export_pnl(small_run, tmp_path / name)
    frame = read(tmp_path / name).set_index("path")
    np.testing.assert_array_equal(frame.astype("float32"), th.pnl_frame(small_run))
    for strategy, score in small_run.scores.items():
        assert -frame[strategy].nsmallest(800).mean() == pytest.approx(score.cvar95, rel=1e-5)


def test_it_refuses_an_unknown_format_and_an_existing_file(small_run, tmp_path):
    with pytest.raises(th.InputError, match=r"\.csv or \.parquet"):
        th.export_pnl(small_run, tmp_path / "a.xlsx")
    (tmp_path / "a.csv").write_text("mine")
    with pytest.raises(th.InputError, match="exists"):
        th.export_pnl(small_run, tmp_path / "a.csv")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
