"""The two trained networks, and the runtime that executes them."""
