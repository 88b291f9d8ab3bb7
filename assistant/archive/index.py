"""The database's full-text index over `StoredPassage.keys`: FTS5 on SQLite, a tsvector with GIN on PostgreSQL."""

from collections.abc import Sequence

from django.db import connection, transaction

MAX_LOOKUPS_PER_STATEMENT = 200

AlternativeKeys = Sequence[str]
Lookup = Sequence[AlternativeKeys]  # matches the passages that have one key from every item


def _build_match_expression(
    lookup: Lookup, excluded_keys: AlternativeKeys, or_operator: str, and_operator: str, not_operator: str
) -> str:
    """Keys are hexadecimal, so no user input reaches the index's query language."""
    expression = and_operator.join(f"({or_operator.join(keys)})" for keys in lookup)
    return f"({expression}){not_operator}({or_operator.join(excluded_keys)})" if excluded_keys else expression


def _query_sqlite_index(lookups: Sequence[Lookup], excluded_keys: AlternativeKeys, limit: int) -> Sequence[str | None]:
    subquery = (
        "(SELECT group_concat(rowid) FROM (SELECT rowid FROM assistant_passage_index"
        f" WHERE assistant_passage_index MATCH %s LIMIT {limit:d}))"
    )
    with connection.cursor() as cursor:
        expressions = [_build_match_expression(lookup, excluded_keys, " OR ", " AND ", " NOT ") for lookup in lookups]
        cursor.execute(f"SELECT {', '.join([subquery] * len(lookups))}", expressions)
        return cursor.fetchone()  # type: ignore[no-any-return]


def _query_postgresql_index(
    lookups: Sequence[Lookup], excluded_keys: AlternativeKeys, limit: int
) -> Sequence[str | None]:
    with transaction.atomic(), connection.cursor() as cursor:
        # Given a limit, the planner prefers a sequential scan, which is slow when the first rows are other users'.
        # GIN lists all of a common key's rows before the limit applies, unless it may sample, which breaks an AND.
        sample_size = 0 if excluded_keys or any(len(lookup) > 1 for lookup in lookups) else 5 * limit
        cursor.execute(
            f"SET LOCAL enable_seqscan = off; SET LOCAL jit = off; SET LOCAL gin_fuzzy_search_limit = {sample_size:d}"
        )
        cursor.execute(
            "SELECT (SELECT string_agg(id::text, ',') FROM (SELECT id FROM assistant_storedpassage"
            " WHERE vector @@ query LIMIT %s) AS matches)"
            " FROM unnest(%s::tsquery[]) WITH ORDINALITY AS lookup(query, ordinal) ORDER BY ordinal",
            [limit, [_build_match_expression(lookup, excluded_keys, " | ", " & ", " & !") for lookup in lookups]],
        )
        return [ids for (ids,) in cursor.fetchall()]


def find_passage_ids(lookups: Sequence[Lookup], *, excluded_keys: AlternativeKeys, limit: int) -> list[set[int]]:
    """Return for each lookup the ids of at most `limit` matching passages that have none of `excluded_keys`."""
    query_index = _query_sqlite_index if connection.vendor == "sqlite" else _query_postgresql_index
    return [
        set(map(int, ids.split(","))) if ids else set()
        for start in range(0, len(lookups), MAX_LOOKUPS_PER_STATEMENT)
        for ids in query_index(lookups[start : start + MAX_LOOKUPS_PER_STATEMENT], excluded_keys, limit)
    ]
