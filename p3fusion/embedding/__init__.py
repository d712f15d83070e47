"""`P3Embedder` and all that it needs: options, pairs, checkpoints, engines and shipped files."""
