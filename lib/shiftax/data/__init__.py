"""From users' files to a `Problem`: `reading` gives tables, and `encoding` gives numbers."""
