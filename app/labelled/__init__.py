"""Files to labelled rows, and answers to files."""
