"""Recipes and versions: their types, their one document format, and where they are kept."""
