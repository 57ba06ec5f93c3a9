"""Named records of arrays, strings and lists of either, in one `.npz` file."""

from pathlib import Path

import numpy as np

RECORDED = Path(__file__).parent / "recorded"


def save(path, records):
    flat = {}
    for name, record in records.items():
        for field, value in record.items():
            items = enumerate(value) if isinstance(value, list) else [("", value)]
            flat |= {f"{name}|{field}|{i}": item for i, item in items}
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(path, **flat)


def load(path):
    records = {}
    with np.load(path) as flat:
        for key, value in flat.items():
            name, field, i = key.split("|")
            value = str(value) if value.dtype.kind == "U" else value
            record = records.setdefault(name, {})
            record[field] = [*record.get(field, []), value] if i else value
    return records
