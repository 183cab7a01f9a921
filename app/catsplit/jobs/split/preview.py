"""`--dry-run`: how the first rows would be read."""

from typing import Any

from catsplit.input.sample import values, with_count
from catsplit.input.table import Table

_ROWS_SHOWN = 5


def preview(table: Table) -> dict[str, Any]:
    if not (dialect := table.dialect):
        return {"dialect": None, "description": "no rows", "sampled": 0, "malformed": 0, "rows": [], "columns": []}
    sample = table.sample()
    rows = [values(row.fields) for row in with_count(sample, dialect.fields)]
    names = values(list(dialect.header)) or [""] * dialect.fields
    return {
        "dialect": dialect.to_json(),
        "description": str(dialect),
        "sampled": len(sample),
        "malformed": len(sample) - len(rows),
        "rows": rows[:_ROWS_SHOWN],
        "columns": [{"name": name, "distinct": len({row[index] for row in rows})} for index, name in enumerate(names)],
    }
