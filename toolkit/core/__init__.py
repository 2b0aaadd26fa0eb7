"""The types that the pipeline's stages hand to each other, and the checks on what users pass."""
