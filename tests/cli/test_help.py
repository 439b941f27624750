from warpaint.cli import main


def test_an_option_is_described_in_one_flowing_paragraph(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    main(["restyle", "--help"])
    assert "numbered images. Repeat it for more." in capsys.readouterr().out
