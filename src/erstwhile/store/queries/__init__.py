"""The queries of single reads, such as the brief, the timeline and the checks."""
