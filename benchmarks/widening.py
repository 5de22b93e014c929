"""Spelling and relaxation against their baselines, over HTTP through `qd serve`."""

UNRELATED = {
    "cranfield": "nfcorpus",
    "vaswani": "nfcorpus",
    "cisi": "scifact",
    "nfcorpus": "cranfield",
    "scifact": "time",
    "med": "cisi",
    "time": "scifact",
}
"""For each index, a collection whose queries it cannot answer."""
