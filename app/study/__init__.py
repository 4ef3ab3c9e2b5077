"""The paper's experiments on any model and data. Slow to import: only `howsure study` does."""
