"""A zip of one table."""

import re
import shutil
from pathlib import Path, PurePosixPath
from zipfile import ZipFile, ZipInfo

from gradlab.errors import UserError

_BESIDE_THE_TABLE = re.compile(
    r"(?i)(.*/)?(__MACOSX/.*|\.[^/]*|(readme|licen[cs]e)[^/]*|[^/]*\.(pdf|md|names|html?|docx?))"
)


def is_workbook(path: Path) -> bool:
    """Excel's and OpenDocument's files are zips too."""
    with ZipFile(path) as archive:
        return not {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist())


def unzip_table(path: Path, folder: Path) -> Path:
    with ZipFile(path) as archive:
        member = _only_table(archive, path.name)
        if member.file_size > shutil.disk_usage(folder).free / 2:
            raise UserError(
                f"{path.name} unpacks to {member.file_size / 1e9:,.1f} GB, which is too much for "
                f"{folder.parent}. Unzip it somewhere with more room."
            )
        table = folder / PurePosixPath(member.filename).name
        try:
            with archive.open(member) as packed, table.open("xb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
        except RuntimeError as error:
            raise UserError(
                f"{path.name} has a password, or is packed in a rare way. Unzip it first."
            ) from error
    return table


def _only_table(archive: ZipFile, source: str) -> ZipInfo:
    files = [member for member in archive.infolist() if not member.is_dir()]
    tables = [member for member in files if not _BESIDE_THE_TABLE.fullmatch(member.filename)]
    if not tables:
        raise UserError(f"{source} holds no table.")
    if len(tables) > 1:
        names = ", ".join(member.filename for member in tables[:5])
        raise UserError(
            f"{source} holds {len(tables):,} files ({names}). Unzip it, and name the one to read."
        )
    return tables[0]
