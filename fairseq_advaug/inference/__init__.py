"""A trained model in use: bundles, translation and export."""
