"""Tries a prompt on labelled examples, and reports what that cost."""

import csv
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# LiteLLM would otherwise download these tables, and load any .env that it finds.
for table in ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "BLOG_POSTS", "AUTOROUTER_PRESETS", "POLICY_TEMPLATES"):
    os.environ[f"LITELLM_LOCAL_{table}"] = "True"
os.environ.update(LITELLM_MODE="PRODUCTION", HF_HUB_DISABLE_TELEMETRY="1")
import litellm  # noqa: E402

litellm.disable_hf_tokenizer_download = True

MODEL = "$first_model"  # The model that the prompt is for. Name its key under evaluator.env in run.yaml.
API_BASE = None  # For a server of your own.
PRICE = None  # Dollars per million tokens, as (input, output), if LiteLLM does not know the model.

PER_TOKEN = [price / 1e6 for price in PRICE] if PRICE else litellm.cost_per_token(MODEL, 1, 1)


def is_right(reply, label):
    return reply.strip().strip(".*\"'`").lower() == label.lower()


def read(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        lines = list(file)
    delimiter = max(",;\t", key="".join(lines[:1]).count)
    header, *rows = [row for row in csv.reader(lines, delimiter=delimiter, strict=True) if "".join(row).strip()] or [[]]
    columns = [column.strip().lower() for column in header]
    if not (rows and {"input", "label"} <= set(columns)):
        raise ValueError(f"{name} needs rows under the columns input and label. Its first row is {header}.")
    examples = [dict(zip(columns, map(str.strip, row), strict=False)) for row in rows]
    for row, example in zip(rows, examples, strict=True):
        if any(row[len(columns) :]) or not (example.get("input") and example.get("label")):
            raise ValueError(f"{name}: this row lacks an input or a label, or has a comma outside quotes: {row}")
    return [(example["input"], example["label"]) for example in examples]


def score(path, examples):
    prompt = Path(path).read_text(encoding="utf-8")
    with ThreadPoolExecutor(8) as pool:
        calls = [pool.submit(ask, prompt, text) for text, _ in examples]
    usage = usage_of([call.result() for call in calls if not call.exception()])
    if failure := next(filter(None, (call.exception() for call in calls)), None):
        return {"error": f"A call to {MODEL} failed: {failure}", "usage": usage}

    cases, mistakes = {}, []
    for number, ((text, label), call) in enumerate(zip(examples, calls, strict=True), start=1):
        reply = call.result().choices[0].message.content or ""
        cases[f"{number}. {text[:80]}"] = is_right(reply, label)
        if not is_right(reply, label):
            mistakes.append(f"{text[:300]!r} is {label}, but the reply was {reply[:100]!r}.")
    feedback = "\n".join([f"{len(mistakes)} of {len(examples)} are wrong.", *mistakes[:10]])
    return {"score": 1 - len(mistakes) / len(examples), "feedback": feedback, "cases": cases, "usage": usage}


def ask(prompt, text):
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": text}]
    return litellm.completion(MODEL, messages, api_base=API_BASE, max_tokens=1000, timeout=60, max_retries=3)


def usage_of(replies):
    """unrut charges this to the run's budget."""
    read, written = sum(it.usage.prompt_tokens for it in replies), sum(it.usage.completion_tokens for it in replies)
    usd = read * PER_TOKEN[0] + written * PER_TOKEN[1]
    return {"usd": usd, "calls": len(replies), "input_tokens": read, "output_tokens": written}
