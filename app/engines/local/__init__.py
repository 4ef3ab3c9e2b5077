"""A model in this process: its tokenizer, batcher and forward pass."""
