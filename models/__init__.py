"""The trained Y-Net and the runtime that executes it."""
