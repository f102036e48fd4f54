"""The engine behind `compare` and `tune`. docs/architecture.md describes its stages."""
