"""Files as people save them give the clean file's table."""

import gzip
import lzma
from datetime import date, datetime, timedelta

import openpyxl
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from skforecast_hier.cli._options import Options
from skforecast_hier.cli._reading import read_table

WEEKS = [date(2024, 1, 1) + timedelta(weeks=n) for n in range(4)]
CLEAN = pl.DataFrame({
    "unique_id": ["007"] * 4 + ["Müsli, €"] * 4,
    "region": ["NA"] * 4 + ["EU"] * 4,
    "ds": WEEKS * 2,
    "y": [1234.5, 0.25, -3, 12000, 1, 2.125, 3, 1234567],
})  # fmt: skip


def read(path, **options):
    options = Options(level=["region"], **options)
    return read_table(path, options, keys=options.keys, numbers=["y"]).sort("unique_id", "ds")


def text(separator=",", dates="%Y-%m-%d", number=str, frame=CLEAN):
    spelled = frame.with_columns(y=pl.Series([number(value) for value in frame["y"]]))
    return spelled.write_csv(separator=separator, date_format=dates)


def german(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


def wide(dates="%Y-%m-%d"):
    return CLEAN.with_columns(pl.col("ds").dt.strftime(dates)).pivot("ds", values="y")


FORMS = {
    "clean": text().encode(),
    "tabs": text("\t").encode(),
    "semicolons and decimal commas": text(";", number=lambda v: str(v).replace(".", ",")).encode(),
    "thousands commas": text(number="{:,}".format).encode(),
    "thousands points": text(";", "%d.%m.%Y", german).encode(),
    "thousands spaces": text(";", number=lambda v: german(v).replace(".", "\u202f")).encode(),
    "accounting": text(number=lambda v: f"(${-v})" if v < 0 else f"${v:,}").encode(),
    "windows-1252": text().replace("\n", "\r\n").encode("cp1252"),
    "utf-16": text("\t").encode("utf-16"),
    "byte order mark": text().encode("utf-8-sig"),
    "old mac": text().replace("\n", "\r").encode(),
    "title": ('Sales by region, "2024"\n\n' + text()).encode(),
    "padded title": ("Sales;;;\n;;;\n" + text(";")).encode(),
    "sep line": ("sep=;\n" + text(";")).encode(),
    "blank rows": (text().replace("\n007", "\n\n,,,\n007") + "\n\n").encode(),
    "headers": text().replace("unique_id,region,ds,y", "Unique ID, Region ,DS,Y").encode(),
    "padded cells": text().replace("007,NA,", " 007 , NA, ").encode(),
    "day first": text(dates="%d/%m/%Y").encode(),
    "month first": text(dates="%-m/%-d/%y").encode(),
    "month names": text(dates="%d-%b-%Y").encode(),
    "with a time": text(dates="%m/%d/%Y 0:00").encode(),
    "packed": text(dates="%Y%m%d").encode(),
    "iso weeks": text(dates="%G-W%V").encode(),
    "serial numbers": text(frame=CLEAN.with_columns(pl.col("ds").cast(pl.Int32) + 25_569)).encode(),
    "no-break spaces": text().replace(", €", ",\u00a0€").replace("\n007", "\n   \n007").encode(),
    "percent": text(number=lambda v: f"{100 * v}%").encode(),
    "wide": wide().write_csv().encode(),
    "wide, day first": wide("%d.%m.%Y").write_csv(separator=";").encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_text_files(tmp_path, form):
    (path := tmp_path / "sales [1].csv").write_bytes(FORMS[form])
    assert_frame_equal(read(path), CLEAN)


@pytest.mark.parametrize("layout", ["long", "wide"])
@pytest.mark.parametrize(
    "above", [[], [["Sales report"], []], [[], []]], ids=["plain", "title", "empty rows"]
)
def test_workbooks(tmp_path, layout, above):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes come first"])
    sheet = workbook.create_sheet("Data")
    rows = (
        [CLEAN.columns, *CLEAN.rows()]
        if layout == "long"
        else [["unique_id", "region", *WEEKS], *wide().rows()]
    )
    for row in above + rows:
        sheet.append(row)
    workbook.save(tmp_path / "sales.xlsx")
    assert_frame_equal(read(tmp_path / "sales.xlsx"), CLEAN)


def test_parquet_files_and_folders(tmp_path):
    CLEAN.cast({"ds": pl.Datetime, "region": pl.Categorical}).write_parquet(
        tmp_path / "sales.parquet"
    )
    CLEAN.write_parquet(tmp_path / "folder", partition_by="region")
    for name in ("sales.parquet", "folder"):
        assert_frame_equal(read(tmp_path / name), CLEAN)


def test_hours_and_integer_periods(tmp_path):
    for times in ([datetime(2024, 1, 1, hour) for hour in range(4)], [1, 2, 3, 4]):
        frame = CLEAN.with_columns(ds=pl.Series(times * 2))
        frame.write_csv(tmp_path / "sales.csv")
        assert_frame_equal(read(tmp_path / "sales.csv"), frame)


def test_what_is_ambiguous_is_settled_by_an_option(tmp_path):
    path, months = tmp_path / "sales.csv", [date(2024, month, 1) for month in range(1, 5)]
    path.write_text(
        text(dates="%d/%m/%Y", frame=CLEAN.with_columns(ds=pl.Series(months * 2))), "utf-8"
    )
    with pytest.raises(
        ValueError, match=r"line 3: '01/02/2024' in the column 'ds' could have .* --date-order"
    ):
        read(path)
    assert read(path, date_order="dmy")["ds"].to_list() == months * 2
    path.write_text(text(";", number=lambda value: "1.234"), "utf-8")
    with pytest.raises(
        ValueError, match=r"line 2: '1\.234' in the column 'y' could have .* --decimal"
    ):
        read(path)
    assert [read(path, decimal=mark)["y"][0] for mark in ".,"] == [1.234, 1234]


@pytest.mark.parametrize(
    ("encoding", "option", "name"),
    [
        ("utf-8", None, "PÃO Thé™"),
        ("cp1252", None, "CRÈME Cola®"),
        ("cp1250", "cp1250", "Łódź"),
        ("utf-8", None, 'TV 32"'),
    ],
)
def test_names_come_back_as_they_were_written(tmp_path, encoding, option, name):
    (path := tmp_path / "sales.csv").write_text(
        f"unique_id,region,ds,y\n{name},a,1,2\nb,a,1,3\n", encoding
    )
    assert set(read(path, encoding=option)["unique_id"]) == {name, "b"}


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("xz", lzma)])
def test_compressed_files(tmp_path, suffix, module):
    (path := tmp_path / f"sales.csv.{suffix}").write_bytes(module.compress(text().encode()))
    assert_frame_equal(read(path), CLEAN)


def test_packed_weeks_and_months(tmp_path):
    def dates(cells, sales=None):
        (path := tmp_path / "a.csv").write_text("ds,y\n" + "".join(f"{cell},1\n" for cell in cells))
        return read_table(
            path, Options(), keys=[], numbers=["y"], like=None if sales is None else sales["ds"]
        )["ds"].to_list()

    assert dates([202053, 202101]) == [date(2020, 12, 28), date(2021, 1, 4)]
    assert dates([202405, 202406]) == [date(2024, 5, 1), date(2024, 6, 1)]
    assert dates([202405, 202406], sales=CLEAN) == [date(2024, 1, 29), date(2024, 2, 5)]


def test_offsets_tell_the_hour_that_comes_twice_apart(tmp_path):
    hours = pd.date_range("2023-10-29", periods=5, freq="h", tz="Europe/Berlin")
    rows = pd.DataFrame({"unique_id": "a", "region": "b", "ds": hours, "y": 1})
    rows.to_csv(path := tmp_path / "sales.csv", index=False)
    sales = read(path)
    assert sales["ds"].dt.hour().to_list() == [0, 1, 2, 2, 3]
    assert sales["ds"].dt.epoch("s").to_list() == [hour.timestamp() for hour in hours]
    for later in rows[-1:], rows[-1:].assign(ds="2023-10-29 03:00"):
        later.to_csv(path, index=False)
        assert (
            read_table(path, Options(), keys=["unique_id"], like=sales["ds"])["ds"].item()
            == sales["ds"][-1]
        )


def test_folders_keep_their_names_and_their_zeros(tmp_path):
    CLEAN.to_pandas().to_parquet(folder := tmp_path / "sales[2024]", partition_cols=["unique_id"])
    assert_frame_equal(read(folder), CLEAN)


def workbook(path, **sheets):
    """Write each frame from the cell B2 on."""
    book = xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"})
    for name, frame in sheets.items():
        sheet = book.add_worksheet(name)
        for number, row in enumerate([frame.columns, *frame.rows()], 1):
            sheet.write_row(number, 1, row)
    return book


def test_a_pivot_table_with_merged_keys_beside_a_hidden_sheet(tmp_path):
    with workbook(path := tmp_path / "a.xlsx", old=CLEAN[:2], new=CLEAN) as book:
        old, new = book.worksheets()
        new.activate()
        old.hide()
        new.merge_range("B3:B6", "007")
        new.merge_range("C7:C10", "EU")
    assert_frame_equal(read(path), CLEAN)
    assert len(read(path, sheet="old")) == 2


@pytest.mark.parametrize(("frame", "cell"), [(CLEAN, "E4"), (wide(), "E3")], ids=["long", "wide"])
def test_text_and_errors_among_a_sheets_numbers(tmp_path, frame, cell):
    with workbook(path := tmp_path / "a.xlsx", sales=frame) as book:
        book.worksheets()[0].write(cell, "0,25")
    assert_frame_equal(read(path), CLEAN)
    with workbook(path, sales=frame) as book:
        book.worksheets()[0].write_formula(cell, "=#REF!", None, "#REF!")
    with pytest.raises(ValueError, match=f"line {cell[1]}: '#REF!'"):
        read(path)


def test_a_sheet_with_nothing_but_its_header(tmp_path):
    workbook(path := tmp_path / "a.xlsx", sales=CLEAN[:0]).close()
    with pytest.raises(ValueError, match="has no rows"):
        read(path)


def test_a_table_on_several_sheets_is_ambiguous(tmp_path):
    workbook(path := tmp_path / "a.xlsx", first=CLEAN[:4], second=CLEAN[4:]).close()
    with pytest.raises(ValueError, match=r"'first', 'second'.*--sheet"):
        read(path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "no header"),
        ("a.csv", "sku,week,units\n1,2,3", "no header.*'sku', 'week', 'units'.*--id"),
        ("a.csv", "unique_id,region,ds,y\n", "has no rows"),
        ("a.csv", text().replace("region", "zone"), "no column 'region'"),
        (
            "a.csv",
            text().replace("0.25", "n.a.?"),
            r"line 3: 'n\.a\.\?' in the column 'y' is not a number",
        ),
        ("a.csv", text().replace("0.25", "1,000"), "line 3: there are more cells"),
        (
            "a.csv",
            text().replace("2024-01-08", "2024-02-31"),
            "line 3: '2024-02-31' .* is not a date",
        ),
        ("a.csv", text() + "Total,,,99\n", "line 10: the column 'ds' is empty"),
        ("a.csv", "unique_id,region,ds,y,y\na,b,1,2,3", "'y' twice"),
        ("a.csv", wide().write_csv() + "Total,,1,2,3,4\n", "line 4: this total"),
        (
            "a.csv",
            wide().with_columns(**{"2024-01-29": 0, "2024-02-05": 0}).write_csv(),
            "zeros .* from 2024-01-29",
        ),
        ("a.csv", text(number=lambda value: "-"), "'y' is empty in every row"),
        ("a.csv", text().replace("0.25", "x" * 100_000), r"line 3: 'x{200}\.\.\.' in"),
        ("a.csv.gz", text(), "cannot be read"),
        ("a.zip", "PK\x03\x04\0\0", "Unpack it"),
        ("a.xlsx", "not a workbook", "cannot be read"),
        ("a.parquet", "not parquet either", "cannot be read"),
    ],
)
def test_bad_files(tmp_path, name, content, message):
    (tmp_path / name).write_text(content, "utf-8")
    with pytest.raises(ValueError, match=message):
        read(tmp_path / name)
