"""How much one call may carry. Each limit is far above ordinary use, and is checked before any work."""

NAME_CHARS = 1_000
SENTENCE_CHARS = 20_000  # a claim, a quote, a reason or a query
NOTE_CHARS = 2_000_000
CALL_CHARS = 10_000_000  # all the text of one call together
CALL_VALUES = 500_000  # all the items and entries of one call together
FIELDS_CHARS = 100_000
NESTING = 32
BATCH = 1_000  # memories or revisions
MESSAGES = 50_000
LIST = 200  # tags, evidence and other lists inside one item
PROPOSALS = 1_000  # waiting in one space
PROPOSALS_OF_ONE = 200  # of those, by one actor
JOURNAL_CHARS = 4_000  # of one entry
JOURNAL_ENTRIES_AN_HOUR = 60
JOURNAL_DAYS = 30
RESULTS = 200
DEPTH = 10  # of a walk in the graph
REPLY_CHARS = 500_000
