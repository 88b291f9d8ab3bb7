"""Answer generation: the loop between model and tools, run as a job that no connection owns."""
