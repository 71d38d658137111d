"""Files, threads, progress, memory and compiled programs, for all layers to use."""
