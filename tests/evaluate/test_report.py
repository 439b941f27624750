import base64
import io
import json
import math
import re

import numpy as np
import PIL.Image
import pytest

from warpaint.errors import WarpaintError
from warpaint.evaluate.report import Table, new_figure, write_report


def test_page_holds_its_text_numbers_pictures_and_plots(tmp_path):
    image = np.random.default_rng(0).integers(0, 256, (5, 7, 3), dtype=np.uint8)
    figure = new_figure(2, 2)
    figure.subplots().plot([1, 2])
    table = Table(["name", "score", "look"], [["café", 0.123456, image], ["b", 12345.6, None]])
    page = write_report(tmp_path, "Title", {}, {"Part": ["words", table, figure]}).read_text("utf8")
    assert all(text in page for text in ["words", "café", ">0.1235<", ">12346<", ">n/a<"])
    picture, plot = (
        PIL.Image.open(io.BytesIO(base64.b64decode(source.removeprefix("data:image/png;base64,"))))
        for source in re.findall(r'src="([^"]*)"', page)
    )
    assert np.array_equal(picture, image)
    assert plot.size == (220, 220)


def test_text_stays_text_everywhere(tmp_path):
    text = '<b>"bold" & {{ 6 * 7 }}</b>'
    table = Table([text, text], [[text, np.zeros((1, 1, 3), np.uint8)]])
    page = write_report(tmp_path, text, {}, {text: [text, table]}).read_text()
    assert "<b>" not in page
    assert page.count("&lt;b&gt;&#34;bold&#34; &amp; {{ 6 * 7 }}") == 8


def test_json_is_strict(tmp_path):
    write_report(tmp_path, "", {"psnr": [math.inf, math.nan, 1.5]}, {})
    assert json.loads((tmp_path / "report.json").read_text()) == {"psnr": [None, None, 1.5]}


def test_a_report_is_replaced_only_when_asked(tmp_path):
    page = write_report(tmp_path, "first", {}, {})
    with pytest.raises(WarpaintError, match="already exists"):
        write_report(tmp_path, "second", {}, {})
    assert "first" in page.read_text()
    assert "second" in write_report(tmp_path, "second", {}, {}, overwrite=True).read_text()
