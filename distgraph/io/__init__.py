"""Internal: readers, graph assembly and result writers."""
