"""Score JSON pairs of query and document, from standard input, with a MiniLM cross-encoder.

It runs in an environment of its own, with torch and transformers, which the project does not use.
"""

import json
import sys

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

NAME = "cross-encoder/ms-marco-MiniLM-L6-v2"

if __name__ == "__main__":
    tokenizer = AutoTokenizer.from_pretrained(NAME)
    model = AutoModelForSequenceClassification.from_pretrained(NAME).eval()
    torch.set_num_threads(1)
    with torch.inference_mode():
        inputs = (
            tokenizer(query, document, truncation=True, max_length=256, return_tensors="pt")
            for query, document in json.load(sys.stdin)
        )
        json.dump([model(**each).logits.item() for each in inputs], sys.stdout)
