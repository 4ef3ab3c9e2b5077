"""(text, label or None) pairs, in the shapes that labelling tools export them in."""

import csv
import gzip
import io
import json
import zipfile

from tests.sample_rows import jsonl


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def listed(label):
    return [label] if label else []


def annotation(*labels, name="team", **more):
    value = {"choices": list(labels)}
    return {"result": [{"from_name": name, "type": "choices", "value": value}], **more}


def clean(pairs):
    return as_csv([{"text": text, "label": label} for text, label in pairs])


def label_studio(pairs):
    tasks = [
        {
            "id": number,
            "annotations": [annotation(label) if label else annotation("x", was_cancelled=True)],
            "predictions": [annotation("guessed")],
            "data": {"text": text, "label": "imported"},
        }
        for number, (text, label) in enumerate(pairs)
    ]
    return json.dumps(tasks).encode()


def label_studio_csv(pairs):
    return clean([(text, json.dumps({"choices": listed(label)})) for text, label in pairs])


def zip_members(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def doccano(pairs):
    rows = [{"text": text, "label": listed(label), "Comments": []} for text, label in pairs]
    return zip_members({"all.jsonl": jsonl(rows)})


def export_doccano_members(pairs):
    """Unless annotations are shared, each project member has a file. `admin` approved no row."""
    rows = [{"text": text, "label": listed(label), "Comments": []} for text, label in pairs]
    members = {"ana.jsonl": jsonl(rows[:5]), "bo.jsonl": jsonl(rows[5:]), "admin.jsonl": b"\n"}
    return zip_members(members)


def argilla(pairs):
    records = [
        {
            "fields": {"text": text},
            "suggestions": {"team": {"value": "guessed"}},
            "responses": {"team": [{"value": label or "drafted", "user_id": "u"}]},
            "status": "completed" if label else "pending",
        }
        for text, label in pairs
    ]
    return json.dumps(records).encode()


def argilla_flat(pairs):
    return jsonl(_flat_records(pairs))


def argilla_csv(pairs):
    """pandas writes an array without commas."""
    rows = _flat_records(pairs)
    return as_csv([{k: str(v).replace("', '", "' '") for k, v in row.items()} for row in rows])


def _flat_records(pairs):
    return [
        {
            "text": text,
            "team.responses": ["dropped", label or "drafted"],
            "team.responses.status": ["discarded", "submitted" if label else "draft"],
            "team.suggestion": "guessed",
        }
        for text, label in pairs
    ]


def prodigy(pairs):
    return jsonl(
        {"text": text, "accept": [label or "x"], "answer": "accept" if label else "ignore"}
        for text, label in pairs
    )


def gzipped(pairs):
    return gzip.compress(label_studio(pairs))


EXPORTS = [label_studio, label_studio_csv, doccano, argilla, argilla_flat, argilla_csv, prodigy]
EXPORTS += [gzipped, export_doccano_members]
