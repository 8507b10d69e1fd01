"""The challenge kit's modules, which a submission may import as `algorithm` and `dataset`."""
