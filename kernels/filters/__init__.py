"""The classical edge-preserving filters."""
