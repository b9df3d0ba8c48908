import io
import tarfile
import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest
import xlsxwriter

from nbsql.sources import ReadOptions, open_source


@pytest.fixture
def save(tmp_path: Path) -> Callable[..., Path]:
    def save(name: str, content: str | bytes) -> Path:
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read() -> Callable[..., list[tuple[str, str | None]]]:
    """The text and label of each record."""

    def read(path: Path | str, labelled: bool = True, **options: Any) -> list[tuple[str, str | None]]:
        with open_source(path, ReadOptions(**options), labelled=labelled) as source:
            return [(record.text, record.label) for record in source]

    return read


@pytest.fixture
def workbook() -> Callable[..., bytes]:
    def workbook(**sheets: Sequence[Sequence[object]]) -> bytes:
        file = io.BytesIO()
        with xlsxwriter.Workbook(file, {"strings_to_formulas": False, "in_memory": True}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows):
                    sheet.write_row(number, 0, row)
        return file.getvalue()

    return workbook


@pytest.fixture
def pack() -> Callable[..., bytes]:
    """An archive's bytes. The kind is "zip", "tar" or "tar.gz"."""

    def pack(kind: str, files: Mapping[str, str | bytes]) -> bytes:
        file = io.BytesIO()
        members = {name: data.encode() if isinstance(data, str) else data for name, data in files.items()}
        if kind == "zip":
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
                for name, data in members.items():
                    archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
        else:
            with tarfile.open(fileobj=file, mode="w:gz" if kind == "tar.gz" else "w") as tar:
                for name, data in members.items():
                    member = tarfile.TarInfo(name)
                    member.size = len(data)
                    tar.addfile(member, io.BytesIO(data))
        return file.getvalue()

    return pack
