"""Every read: search, briefs, the graph, the timeline and the log."""
