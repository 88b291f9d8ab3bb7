"""CSV and TSV, with each row as a record."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from websearch.errors import ReadFailed
from websearch.reading.file_content import MAX_DOCUMENT_CHARS, TOO_LONG_MESSAGE, FileContent
from websearch.reading.page import Page
from websearch.reading.tables import SAMPLE_ROW_COUNT, Row, format_records

SEPARATORS = "\t;,|"  # the earlier wins a tie: a decimal comma in every row is more common than a semicolon
SAMPLE_LENGTH = 200_000
SEPARATOR_DECLARATION = re.compile(r'"?sep=(.)"?\r*\n?', re.IGNORECASE)  # Excel's optional first line


def matches_content(content: FileContent) -> bool:
    return content.declared_format == "csv" or (content.suffix == ".txt" and _is_tab_separated(content.text))


def extract_page(content: FileContent) -> Page:
    text = content.text
    if len(text) > MAX_DOCUMENT_CHARS:
        raise ReadFailed(TOO_LONG_MESSAGE, "too_large")
    csv.field_size_limit(MAX_DOCUMENT_CHARS)
    if declaration := SEPARATOR_DECLARATION.match(text):
        text, separator = text[declaration.end() :], declaration[1]
    else:
        separator = max(SEPARATORS, key=lambda candidate: _score_separator(text[:SAMPLE_LENGTH], candidate))
    rows = _parse_rows(text, separator)
    sample = list(islice(rows, SAMPLE_ROW_COUNT))
    is_table = _estimate_column_count(sample) > 1  # in a single-column list, commas are part of the values
    return Page(content.url, "", format_records(sample, rows) if is_table else text, "csv")


def _is_tab_separated(text: str) -> bool:
    """Detect a spreadsheet's “Text” or “Unicode Text” export. Lines of code and outlines start with tabs."""
    lines = [line for line in text[:SAMPLE_LENGTH].splitlines()[:SAMPLE_ROW_COUNT] if line.strip()]
    tab_counts = {line.count("\t") for line in lines}
    return len(lines) > 2 and len(tab_counts) == 1 and min(tab_counts) > 1 and not lines[0].startswith("\t")


def _parse_rows(text: str, separator: str) -> Iterator[Row]:
    for row in csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True):
        if any(cells := [" ".join(cell.split()) for cell in row]):
            yield cells


def _estimate_column_count(rows: list[Row]) -> int:
    column_counts = Counter(map(len, rows))
    return max(
        column_counts,
        key=lambda column_count: (column_counts[column_count] * min(column_count, 3), column_count),
        default=0,
    )


def _score_separator(text: str, separator: str) -> float:
    """Return the fraction of rows that `separator` splits into the most common number of columns."""
    rows = list(islice(_parse_rows(text, separator), SAMPLE_ROW_COUNT))
    column_count = _estimate_column_count(rows)
    return sum(len(row) == column_count for row in rows) / len(rows) if column_count > 1 else 0
