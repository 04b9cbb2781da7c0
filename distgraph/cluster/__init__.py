"""Internal: starting and finding Dask clusters, and running on them."""
