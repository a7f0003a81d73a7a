"""Holds the pack acme and its profile, which opweave finds through the entry point in pyproject.toml."""
