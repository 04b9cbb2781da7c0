"""Internal: solving a graph whose rows do not fit, a slice of its order at a time."""
