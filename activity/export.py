"""Exports the ledger as CSV or JSON Lines, oldest first, in batches."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from activity import hash_chain, queries
from activity.currency import MICROS_PER_USD
from activity.models import Entry

EXPORT_FIELDS = (
    *(name for name in hash_chain.COLUMNS if name not in ("cost", "digest")),
    "cost_usd",
    "cost_estimated",
    "digest",
)
_FORMULA_PATTERN = re.compile(r"[\t\r\n\0]|\s*[=+\-@＝＋－＠]")

type ExportRecord = dict[str, Any]


def _build_record(entry: Entry) -> ExportRecord:
    values = vars(entry) | {
        "at": entry.at.isoformat(),
        "cost_usd": entry.cost / MICROS_PER_USD,
        "cost_estimated": entry.cost > 0,
    }
    return {name: values[name] for name in EXPORT_FIELDS}


def format_csv_cell(value: object) -> object:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    if isinstance(value, str):
        return f"'{value}" if _FORMULA_PATTERN.match(value) else value
    return f"{value:.6f}" if isinstance(value, float) else value


def _serialize_csv(records: list[ExportRecord]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, quoting=csv.QUOTE_ALL).writerows(map(format_csv_cell, record.values()) for record in records)
    return buffer.getvalue()


def _serialize_json_lines(records: list[ExportRecord]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


@dataclass(frozen=True)
class ExportFormat:
    content_type: str
    serialize: Callable[[list[ExportRecord]], str]
    header: str = ""


_CSV_HEADER = _serialize_csv([{name: name for name in EXPORT_FIELDS}])
EXPORT_FORMATS = {
    "csv": ExportFormat("text/csv; charset=utf-8", _serialize_csv, _CSV_HEADER),
    "jsonl": ExportFormat("application/jsonl; charset=utf-8", _serialize_json_lines),
}


def iter_export_chunks(ledger_filter: queries.LedgerFilter, export_format: ExportFormat) -> Iterator[str]:
    yield export_format.header
    for batch in queries.iter_entry_batches(ledger_filter):
        yield export_format.serialize([_build_record(entry) for entry in batch])
