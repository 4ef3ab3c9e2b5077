"""Alembic migrations, numbered from 1. Each only adds, so that two releases can share a store."""
