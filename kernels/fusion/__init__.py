"""The steps of Y-Net's fold and of the classical fusion methods."""
