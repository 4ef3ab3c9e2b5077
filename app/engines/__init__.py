"""Questions to logits."""
