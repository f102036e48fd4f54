"""What every layer may use: the flags, the registries, and small helpers."""
