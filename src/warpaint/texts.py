"""Text files as editors and spreadsheets save them."""

from pathlib import Path

from warpaint.errors import WarpaintError


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
        return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except OSError as error:
        raise WarpaintError(f"{path}: cannot be read ({error.strerror})") from error
    except UnicodeDecodeError as error:
        raise WarpaintError(f"{path}: is not UTF-8 text") from error
