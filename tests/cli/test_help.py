from warpaint.cli import main


def test_an_option_is_described_in_one_flowing_paragraph(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    main(["restyle", "--help"])
    assert "for a given frame, as in 120=b.png" in capsys.readouterr().out
