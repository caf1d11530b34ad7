"""Records, periods, changes and vocabularies: the rules, free of I/O."""
