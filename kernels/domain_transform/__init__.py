"""The domain transform and its recursive filter: Y-Net's edge-aware layer. Start at `edge_aware`."""
