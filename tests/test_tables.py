import numpy as np
import pandas as pd
import pytest

from shiftcal.report import render
from shiftcal.report.pivot import make_table
from shiftcal.report.spreadsheet import read_spreadsheet, spreadsheet
from shiftcal.study.layout import Table

FIXED = {"protocol": "generalization", "backbone": "net", "seed": 0, "calibration": "", "evaluated_on": "target"}
FIXED |= {"metric": "ece", "n": 900, "draws": 20, "draw_size": 500, "left_out": 0, "row": 0}


def scores(by_label, **changes):
    """Four combinations for each label: two sources for each of the targets x and y."""
    return pd.DataFrame(
        FIXED | {"source": source, "target": target, "label": label, "method": label, "oracle": "oracle" in label}
        | changes
        | {"mean": value / 100, "full": value / 200}
        for label, values in by_label.items()
        for (source, target), value in zip(["ax", "bx", "ay", "by"], values, strict=True)
    )  # fmt: skip


def table(frame, notes=(), groups=None, **spec):
    return make_table(frame, Table(**{"name": "t", "metric": "ece"} | spec).model_dump(), list(notes), groups)


def cells(table, row, block=0):
    return [(cell.mean, cell.std) for cell in dict(table.blocks[block].rows)[row]]


SCORES = scores({"ts_source": [10, 14, 20, 28], "caligen": [6, 8, 30, 30], "ts_oracle": [2, 2, 4, 4]})


def test_cells_follow_the_caligen_papers_rules():
    expected = [(12, 8**0.5), (24, 32**0.5), (18, ((8 + 36 + 32 + 36) / 2) ** 0.5)]
    assert np.allclose(cells(table(SCORES), "ts_source"), expected)
    assert np.allclose(cells(table(SCORES, over="full"), "ts_source"), np.array(expected) / 2)


def test_the_best_method_is_bold_and_an_oracle_is_marked_instead():
    lines = render.markdown(table(SCORES, ["Reduced settings."])).splitlines()
    assert "| caligen | **7.00 ± 1.41** | 30.00 ± 0.00 | 18.50 ± 11.54 |" in lines
    assert "| ts_oracle † | 2.00 ± 0.00 | 4.00 ± 0.00 | 3.00 ± 1.00 |" in lines
    for write in (render.csv, render.markdown, render.latex, render.text):
        assert "Reduced settings." in write(table(SCORES, ["Reduced settings."]))


def test_backbones_are_never_averaged_together():
    both = pd.concat([SCORES, scores({"ts_source": [1, 1, 1, 1]}, backbone="other")])
    assert [cells(table(both), "ts_source", block)[2][0] for block in (0, 1)] == pytest.approx([18, 1])
    side_by_side = table(both, columns="backbone", where={"label": "ts_source"})
    assert side_by_side.blocks[0].columns == ["net", "other"]
    assert "n/a" in render.text(table(both, columns="backbone"))


def test_figures_that_compare_methods():
    ratios = [mean for mean, _ in cells(table(SCORES, metric="improvement_ratio"), "caligen")]
    assert ratios == pytest.approx([5 / 10, -6 / 20, -0.5 / 15])
    errors = scores({"uncalibrated": [50, 50, 40, 40], "caligen": [45, 47, 41, 41]}, metric="error")
    assert [mean for mean, _ in cells(table(errors, metric="accuracy_change"), "caligen")] == pytest.approx(
        [4, -1, 1.5]
    )


def test_grouped_targets_share_a_cell_and_count_once_in_the_average():
    third = scores({"ts_source": [0, 0, 0, 0]}).assign(target="z")[:2]
    grouped = table(
        pd.concat([SCORES, third]), groups={"z": "alone", "x": "both", "y": "both"}, where={"label": "ts_source"}
    )
    assert grouped.blocks[0].columns == ["alone", "both", "Average"]
    assert [mean for mean, _ in cells(grouped, "ts_source")] == pytest.approx([0, 18, 9])


def test_the_ecl_papers_layout():
    errors = scores({"uncalibrated": [50, 50, 40, 40], "caligen": [45, 47, 41, 41]}, metric="error")
    layout = {"rows": ["target", "backbone"], "columns": "label", "accuracy_change_of": "caligen"}
    made = table(pd.concat([SCORES, errors]), where={"label": ["ts_oracle", "caligen", "ts_source"]}, **layout)
    assert render.markdown(made).splitlines()[2:6:2] == [
        "| target, backbone | ts_oracle † | caligen | ts_source | Δ accuracy |",
        "| x, net | 2.00 ± 0.00 | **7.00 ± 1.41** | 12.00 ± 2.83 | 4.00 ± 1.41 |",
    ]


def test_text_comes_back_from_a_spreadsheet_as_it_went_in(tmp_path):
    frame = pd.DataFrame({"label": ["=1+1", "'=1", "NA", "007", "", "-5", "-x", "'tis"]}).assign(value=1.5)
    (tmp_path / "a.csv").write_text(spreadsheet(frame))
    assert read_spreadsheet(tmp_path / "a.csv", ["label"]).to_dict() == frame.to_dict()


def test_the_caligen_authors_combinations_give_their_printed_means(shared):
    keys = ["dataset", "backbone", "loss", "metric", "calibrated_on"]
    released, printed = (
        pd.read_csv(shared / f"published/caligen_{name}.csv").fillna({"calibrated_on": "source+calibration"})
        for name in ("combinations", "tables")
    )
    ours = []
    for key, part in released.groupby(keys):
        frame = part.assign(**FIXED, label=part["method"], oracle=False, mean=part["value"] / 100)
        (block,) = table(frame).blocks
        ours += [
            (*key, row, c, cell.mean) for row, line in block.rows for c, cell in zip(block.columns, line, strict=True)
        ]
    matched = printed.merge(pd.DataFrame(ours, columns=[*keys, "method", "target", "ours"]))
    assert len(matched) == 611
    assert (matched["ours"] - matched["mean"]).abs().max() < 0.0111


def test_a_ratio_is_traced_to_its_references_and_bold_is_chosen_for_each_target():
    frame = SCORES.assign(row=range(12))
    assert dict(table(frame, metric="improvement_ratio").blocks[0].rows)["caligen"][0].rows == [4, 5, 0, 1, 8, 9]
    (block,) = table(frame, rows=["target", "label"], columns="backbone").blocks
    assert [name for name, (cell,) in block.rows if cell.best] == ["x, caligen", "y, ts_source"]
    assert len(table(frame, rows=["protocol", "backbone", "evaluated_on"], columns="label").blocks) == 1
