"""How kernels compile, are cached, share the cores and find their device."""
