"""Times one model in sentence-transformers: a job on stdin, the result on stdout.

It imports nothing of p3fusion, since the OpenVINO back end needs an environment of its own.
"""

import json
import sys
import time

from sentence_transformers import SentenceTransformer


def main() -> None:
    job = json.load(sys.stdin)
    backend = "torch" if job["backend"] == "fp32" else job["backend"]
    model = SentenceTransformer(job["model"], backend=backend, device="cpu")
    if job["backend"] == "fp32":
        model.float()
    # UniXcoder's tokenizer states no limit, and its recipe's is 512.
    model.max_seq_length = min(model.max_seq_length, 512)
    clock, results = getattr(time, job["clock"]), []
    for texts in job["inputs"]:
        model.encode(texts[:4], batch_size=job["batch"])
        start = clock()
        model.encode(texts, batch_size=job["batch"])
        seconds = clock() - start
        tokens = sum(
            min(len(ids), model.max_seq_length) for ids in model.tokenizer(texts).input_ids
        )
        results.append({"seconds": seconds, "tokens": tokens})
    print(f"\n{json.dumps(results)}")


if __name__ == "__main__":
    main()
