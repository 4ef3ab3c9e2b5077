"""Models that another server runs: one client, and a small adapter for each API."""
