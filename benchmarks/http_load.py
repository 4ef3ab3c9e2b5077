"""What the HTTP benchmarks share: workloads, a default fit, and a closed-loop load generator."""

import asyncio
import json
import random
import re
import time
from itertools import cycle, islice
from statistics import mean, median

from benchmarks.harness import rows

BATCH_SIZE = 1024
FIT_ROWS = 300
LABEL_WORDS = "shall", "agreement", "was", "card", "my", "is", "a", "to"
QUESTION = "Does this text go into much detail?"
_CONTENT_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


def load_workloads():
    """Return each workload as an endless iterator of items, with about 10,000 distinct contexts.

    Passages are BoolQ's and contract clauses, and messages are from a bank's customers.
    """
    sources = {"passages": rows("boolq") + rows("contracts"), "messages": rows("banking77")}
    workloads = {}
    for name, labelled in sources.items():
        # flan-t5's tokenizer refuses the few passages that are mostly in other scripts.
        contexts = {r["context"] for r in labelled if is_mostly_ascii(r["context"])}
        shuffled = random.Random(0).sample(sorted(contexts), len(contexts))
        workloads[name] = cycle({"context": text, "question": QUESTION} for text in shuffled)
    return workloads


def is_mostly_ascii(text):
    return len(text.encode()) < 1.1 * len(text)


def fit_calibration(server, name, items, learn="auto"):
    """Fit and activate `name`, and return its export. With `auto`, its head reads the embedding.

    A refit keeps only the features that help, so the labels are a text's length or a common word,
    which can be learned even from random weights. Each is tried until the embedding is kept.
    """
    sample = list(islice(items, FIT_ROWS))
    contexts = [item["context"] for item in sample]
    threshold = median(map(len, contexts))
    label_sets = [[len(context) > threshold for context in contexts]]
    label_sets += [
        [word in context.lower().split() for context in contexts] for word in LABEL_WORDS
    ]
    for labels in filter(lambda labels: 0.1 < mean(labels) < 0.9, label_sets):
        labelled = [item | {"label": label} for item, label in zip(sample, labels, strict=True)]
        server.refit(labelled, name, activate="always", learn=learn)
        export = server.get(f"/admin/calibrations/{name}/export")
        blocks = sorted(export.json().get("probe_features", ()))
        if learn == "never" or "embedding" in blocks:
            print(f"{name}: the head reads {', '.join(blocks) or 'nothing'}")
            return export.content
    raise SystemExit(f"No head of {name} reads the embedding.")


def encode_request(path, body):
    content = json.dumps(body).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(content)}\r\n\r\n"
    return head.encode() + content


def build_requests(path, calibration, items, question_count):
    """Return encoded requests for /ask or /ask/batch, with the next of `items`."""
    chosen = list(islice(items, question_count))
    if path == "/ask/batch":
        starts = range(0, question_count, BATCH_SIZE)
        chosen = [{"items": chosen[start : start + BATCH_SIZE]} for start in starts]
    return [encode_request(path, body | {"calibration": calibration}) for body in chosen]


async def measure_rate(port, requests, client_count, question_count):
    """Return the questions answered per second by the server on this loopback port."""
    remaining, answer_count = iter(requests), 0

    async def run_client():
        nonlocal answer_count
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for request in remaining:
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(_CONTENT_LENGTH.search(head)[1]))
            answer_count += body.count(b'"p_single"')
        writer.close()

    started = time.perf_counter()
    await asyncio.gather(*(run_client() for _ in range(client_count)))
    assert answer_count == question_count, f"{answer_count} answers to {question_count} questions"
    return question_count / (time.perf_counter() - started)
