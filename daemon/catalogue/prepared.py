"""Run the statements that every received instance needs on SQLite's own cursor.

SQLAlchemy takes several times as long as SQLite over each of them, and all senders wait for that in turn.
A statement must be built once, and take all its values through named parameters.
"""

import sqlite3
from collections import namedtuple
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

from sqlalchemy import Connection, Insert, Row, Select, Update
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DBAPIError

_Query = Select[*tuple[Any, ...]]
_Converters = Sequence[Callable[[Any], Any] | None]
_SQLITE = sqlite.dialect()


def fetch_rows(
    db: Connection, query: _Query, values: Mapping[str, object]
) -> Sequence[Row[*tuple[Any, ...]]]:
    if db.dialect.name != "sqlite":
        return db.execute(query, values).all()
    make_row, converters = _row_format(query)
    return [make_row(*_convert(converters, row)) for row in _execute(db, query, values)[0]]


def change_rows(db: Connection, statement: Insert | Update, values: Mapping[str, object]) -> int:
    """Insert or update, and return the number of rows updated. Columns get no defaults from the schema."""
    if db.dialect.name != "sqlite":
        return db.execute(statement, values).rowcount
    return _execute(db, statement, values)[1]


def _execute(
    db: Connection, statement: _Query | Insert | Update, values: Mapping[str, object]
) -> tuple[list[Any], int]:
    sql, names, converters = _compile(statement, tuple(values))
    driver: Any = db.connection.driver_connection
    try:
        cursor = driver.execute(sql, _convert(converters, [values[name] for name in names]))
        return cursor.fetchall(), cursor.rowcount
    except sqlite3.Error as error:
        raise DBAPIError.instance(sql, None, error, sqlite3.Error) from error


@lru_cache(maxsize=256)
def _compile(
    statement: _Query | Insert | Update, keys: tuple[str, ...]
) -> tuple[str, list[str], _Converters]:
    compiled: Any = statement.compile(dialect=_SQLITE, column_keys=keys)
    types = (compiled.binds[name].type.dialect_impl(_SQLITE) for name in compiled.positiontup)
    return compiled.string, compiled.positiontup, [kind.bind_processor(_SQLITE) for kind in types]


@cache
def _row_format(query: _Query) -> tuple[Any, _Converters]:
    columns = query.selected_columns
    converters = [column.type.dialect_impl(_SQLITE).result_processor(_SQLITE, None) for column in columns]
    return namedtuple("Row", columns.keys()), converters


def _convert(converters: _Converters, values: Iterable[object]) -> list[object]:
    return [convert(value) if convert else value for convert, value in zip(converters, values, strict=True)]
