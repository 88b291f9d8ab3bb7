"""Tables as records: each value follows its column name, so that a single row can be retrieved and cited."""

import re
from collections.abc import Iterator
from itertools import chain, islice, zip_longest

SAMPLE_ROW_COUNT = 100
MAX_COLUMN_NAME_LENGTH = 200
MAX_UNCONVERTED_TABLE_LENGTH = 600  # a shorter table is quoted in full, with its header row

_NUMERIC_VALUE = re.compile(r"\W*\d[\d\W]*")
_YEAR = re.compile(r"(?:19|20)\d\d")
_CODE_OR_TABLE = re.compile(r"^```(?s:.*?)(?:^```|\Z)|^(\|.*\n)\|[ :|-]+\r?\n((?:\|.*\n?)+)", re.MULTILINE)

type Row = list[str]


def convert_long_tables_to_records(markdown: str) -> str:
    """Two-column tables are not converted: they often hold labels and values, with no header row."""

    def convert_table(match: re.Match[str]) -> str:
        if not match[1] or len(match[0]) <= MAX_UNCONVERTED_TABLE_LENGTH or len(split_cells(match[1])) < 3:
            return match[0]
        rows = filter(any, map(split_cells, (match[1] + match[2]).splitlines()))
        return f"{format_records(sample, rows)}\n" if (sample := list(islice(rows, SAMPLE_ROW_COUNT))) else match[0]

    return _CODE_OR_TABLE.sub(convert_table, markdown)


def split_cells(row: str) -> Row:
    """Split one row of a Markdown table."""
    inner = row.strip().removeprefix("|").removesuffix("|")
    return [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", inner)]


def format_records(sample: list[Row], remaining_rows: Iterator[Row]) -> str:
    start, column_names = _detect_header(sample)
    title_lines = [", ".join(filter(None, row)) for row in sample[:start]]
    return "\n\n".join(
        [*title_lines, *(format_record(column_names, row) for row in chain(sample[start:], remaining_rows))]
    )


def _detect_header(rows: list[Row]) -> tuple[int, Row]:
    """Return the index of the first record, and the column names. Title rows are sparse, and numeric rows are data."""
    cell_counts = [sum(map(bool, row)) for row in rows]
    median_count = sorted(cell_counts)[len(cell_counts) // 2]
    index = next(
        index for index, count in enumerate(cell_counts) if count > 0.6 * median_count or count == median_count - 1 > 1
    )
    column_names = rows[index]
    if any(len(name) > MAX_COLUMN_NAME_LENGTH for name in column_names):
        return index, []
    next_row = rows[index + 1] if index + 1 < len(rows) else column_names
    if _get_numeric_patterns(column_names) and _get_numeric_patterns(column_names) == _get_numeric_patterns(next_row):
        return index, []
    return index + 1, column_names


def _get_numeric_patterns(row: Row) -> list[str]:
    """Return the pattern of each numeric cell except years. Consecutive data rows have equal patterns."""
    return [
        f"{column} {re.sub(r'[0-9.,+-]+', '0', cell) if cell.count('-') < 2 else 'date'}"
        for column, cell in enumerate(row)
        if _NUMERIC_VALUE.fullmatch(cell) and not _YEAR.fullmatch(cell)
    ]


def format_record(column_names: Row, row: Row) -> str:
    """Format `row` as a sentence, the unit of quotation and of citation checks."""
    cells = zip_longest(column_names, row, fillvalue="")
    text = "; ".join(f"{name}: {cell}" if name else cell for name, cell in cells if cell)
    text = f"#{text[2:]}" if text.startswith("# ") else text  # "# of items" is no heading
    return text if text.endswith(".") else f"{text}."
