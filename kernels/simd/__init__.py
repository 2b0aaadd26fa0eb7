"""Explicit vectors, for CPU loops that LLVM would not vectorise."""
