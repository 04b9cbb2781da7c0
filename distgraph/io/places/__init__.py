"""Internal: files and folders, on a disk or behind a URL, through one interface."""
