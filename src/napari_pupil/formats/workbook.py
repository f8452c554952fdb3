"""Put tables into an Excel workbook, in which text stays text."""

import io
from collections.abc import Mapping
from datetime import datetime

import pandas as pd

from napari_pupil.errors import PupilError

_MAX_ROWS, _MAX_TITLE = 1_048_575, 31
_WIDTHS = 9, 70


def workbook_bytes(tables: Mapping[str, pd.DataFrame]) -> bytes:
    """Make an XLSX file with a sheet for each table. The same tables give the same bytes."""
    import xlsxwriter

    contents = io.BytesIO()
    with xlsxwriter.Workbook(contents, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        book.set_properties({"created": datetime(1980, 1, 1)})
        bold = book.add_format({"bold": True})
        for title, table in tables.items():
            if len(table) > _MAX_ROWS:
                raise PupilError(f"{title}: Excel holds {_MAX_ROWS:,} rows, not {len(table):,}")
            sheet = book.add_worksheet(title[:_MAX_TITLE])
            sheet.freeze_panes(1, 0)
            for column, (name, values) in enumerate(table.items()):
                sheet.write_string(0, column, str(name), bold)
                texts = [str(name), *(v for v in values.head(200) if isinstance(v, str))]
                width = min(max(*map(len, texts), _WIDTHS[0]), _WIDTHS[1])
                sheet.set_column(column, column, width + 2)
                for row, (value, is_empty) in enumerate(
                    zip(values.tolist(), values.isna(), strict=True), 1
                ):
                    if not is_empty and value != "":
                        write = sheet.write_string if isinstance(value, str) else sheet.write
                        write(row, column, value)
    return contents.getvalue()
