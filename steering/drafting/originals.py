"""A file of pairs or items as the rows to translate."""

from steering.drafting.review import Record
from steering.items import as_record
from steering.readers import items as item_reader
from steering.readers import pairs as pair_reader
from steering.readers.pairset import label_columns, read_labels
from steering.readers.rows import log
from steering.readers.tables import Source, read_rows


def read_originals(source: Source, *, items: bool = False, sheet: str | None = None) -> list[Record]:
    """Pairs, or items if `items` is set or there is a target column, each with its `source_row`.

    A row without a group gets its own, since it and its translations depend on each other.
    """
    table = read_rows(source, expect=[*pair_reader.KNOWN_COLUMNS, *item_reader.KNOWN_COLUMNS], sheet=sheet)
    if items or table.find("target", "target_description"):
        columns = item_reader.item_columns(table, {})
        values: list[tuple[int, Record]] = [
            (row.number, as_record(item))
            for row, item in zip(table, item_reader.table_items(table, columns), strict=True)
        ]
    else:
        found = pair_reader.table_pairs(table)
        columns = found.columns
        values = [(row.row, record) for row, record in zip(found.rows, found.records(), strict=True)]
        for problem in found.problems:
            log.warning(f"{table.name}: {problem}")
    extra = label_columns(table, ("template", "noun", "method", "provenance"), columns)
    table.report_unused([*columns.values(), *extra.values()])
    labels = {row.number: read_labels(row, extra) for row in table}
    return [
        record | labels[number] | {"group": record.get("group", f"row-{number}"), "source_row": number}
        for number, record in values
    ]
