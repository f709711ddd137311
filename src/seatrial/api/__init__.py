"""One module a workflow: read, compute, and return a result that can save and show itself."""
