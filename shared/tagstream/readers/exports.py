"""Recognizes the program that wrote a table or JSON by its column names, and says which columns hold the post."""

import dataclasses
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from tagstream.readers import annif
from tagstream.readers.cells import plain_title
from tagstream.readers.columns import COLUMN_OPTIONS, find_columns, ignored_names, plain_name
from tagstream.readers.options import ReadOptions, as_tuple

Values = dict[str, Any]

# By field of a post, its column in English, German, French, Spanish and Portuguese, the likeliest first.
_JIRA_NAMES = {
    "id": (
        *("Issue key", "Work item key", "Vorgangsschlüssel", "Clé de ticket", "Clé du ticket", "Clave de incidencia"),
        *("Chave da item", "Chave do item", "Issue id", "Work item id", "Vorgangs-ID", "ID de la incidencia"),
    ),
    "text": ("Summary", "Zusammenfassung", "Résumé", "Resumen", "Resumo"),
    "tags": ("Labels", "Stichwörter", "Stichwort", "Étiquettes", "Etiquetas", "Rótulos"),
    "body": ("Description", "Beschreibung", "Descripción", "Descrição"),
    "category": (
        *("Issue Type", "Work type", "Work item type", "Vorgangstyp", "Type de ticket", "Tipo de Incidencia"),
        "Tipo de item",
    ),
    "created_at": ("Created", "Erstellt", "Création", "Creada", "Criado"),
    "author": ("Reporter", "Autor", "Rapporteur", "Informador", "Relator", "Creator"),
}
_ZOTERO_NAMES = {
    "id": ("Key",),
    "text": ("Title",),
    "tags": ("Manual Tags",),
    "body": ("Abstract Note",),
    "created_at": ("Date Added",),
}
_ANNIF_NAMES = {"id": ("document_id",), "text": ("text",), "tags": ("subject_uris",)}
_WHOLE_CELL = "\n"  # as a separator of tags, which no tag holds
_REPOSITORY = re.compile(r"([^/]+/[^/]+)/(?:issues|pull|pulls|discussions)/\d+$")


class Export(NamedTuple):
    format: str  # as --format names it
    name: str  # for a message
    options: ReadOptions  # the user's, and the program's columns where the user named none
    convert: Callable[[Values], Values] = lambda values: values


def table_export(header: Sequence[str], options: ReadOptions) -> Export | None:
    names = {plain_name(name): name for name in header}
    zotero, jira, corpus = (_present(wanted, names) for wanted in (_ZOTERO_NAMES, _JIRA_NAMES, _ANNIF_NAMES))
    if options.format == "zotero" or {"id", "text", "tags"} <= zotero.keys():
        of_the_cited_work = "Version", "Date", "Author"
        ignored = *as_tuple(options.ignore_column or ()), *of_the_cited_work
        options = dataclasses.replace(options, ignore_column=ignored)
        convert = partial(_with_plain_title, zotero.get("text"))
        return Export("zotero", "Zotero's export", _with_columns(options, zotero, ";"), convert)
    is_jira = {"id", "text"} <= jira.keys() or (
        {"summary", "labels"} <= names.keys() and "text" not in find_columns(header, options)
    )
    if options.format == "jira" or is_jira:
        if "id" not in jira and "key" in names:  # as Jira's exports for Excel call it
            jira["id"] = names["key"]
        separator = _WHOLE_CELL if header.count(jira.get("tags")) > 1 else None
        return Export("jira", "Jira's export", _with_columns(options, jira, separator))
    if "text" in corpus and ("tags" in corpus or options.format == "annif"):
        options_with_columns = _with_columns(options, corpus)
        return Export("annif", "Annif's corpus", options_with_columns, partial(annif.from_csv, corpus, options))
    return None


def json_export(sample: Sequence[Values], options: ReadOptions, *, is_document: bool) -> Export | None:
    """GitHub and Discourse are recognized only in a document, since sites hold JSON Lines' posts under other ids."""
    names = {name for values in sample for name in values}
    columns = find_columns(names, options)
    is_corpus = "tags" not in columns and any(map(annif.is_document, sample))
    is_certain = is_document or options.vocabulary or not all(map(annif.has_only_uris, sample))
    if options.format == "annif" or (is_corpus and is_certain):
        return Export("annif", "Annif's corpus", options, partial(annif.from_json, options))
    if is_document and {"fancy_title", "category_id"} <= names and "category" not in columns:
        return Export("json", "Discourse's topics", _with_columns(options, {"category": "category_id"}))
    if is_document and not options.id_column and _is_github(sample, names):
        if len(set(map(_repository, sample))) > 1:
            return Export("json", "GitHub's issues", options, _with_repository_in_id)
        return Export("json", "GitHub's issues", _with_columns(options, {"id": "number"}))
    return None


def _present(wanted: Mapping[str, Sequence[str]], names: Mapping[str, str]) -> dict[str, str]:
    """For each field, the first of its wanted columns that is there, as the table spells it."""
    found = {field: [names[key] for key in map(plain_name, usual) if key in names] for field, usual in wanted.items()}
    return {field: columns[0] for field, columns in found.items() if columns}


def _with_columns(options: ReadOptions, columns: Mapping[str, str], separator: str | None = None) -> ReadOptions:
    """Adds each column unless the user has named another for its field, ignored it, or given it another use."""
    given = {option: as_tuple(getattr(options, option) or ()) for option in COLUMN_OPTIONS.values()}
    taken = ignored_names(options) | {plain_name(name) for names in given.values() for name in names}
    added: dict[str, Any] = {
        COLUMN_OPTIONS[field]: name
        for field, name in columns.items()
        if not given[COLUMN_OPTIONS[field]] and plain_name(name) not in taken
    }
    return dataclasses.replace(options, tag_separator=options.tag_separator or separator, **added)


def _with_plain_title(column: str | None, values: Values) -> Values:
    return values | {column: plain_title(values[column])} if column else values


def _is_github(sample: Sequence[Values], names: Collection[str]) -> bool:
    """`gh` gives an opaque string as the `id`. The REST API gives a number there, and that string as `node_id`."""
    if "number" not in names or "tags" in names or not ("labels" in names or "title" in names):
        return False
    ids = (values.get("id", "") for values in sample)
    return "node_id" in names or all(isinstance(node_id, str) and not node_id.isdigit() for node_id in ids)


def _repository(issue: Values) -> str:
    """As owner/name, or empty if the issue does not say."""
    if match := _REPOSITORY.search(str(issue.get("url"))):
        return match[1]
    repository = issue.get("repository")
    return str(repository.get("nameWithOwner", "")) if isinstance(repository, dict) else ""


def _with_repository_in_id(issue: Values) -> Values:
    return issue | {"id": f"{_repository(issue)}#{issue['number']}" if "number" in issue else None}
