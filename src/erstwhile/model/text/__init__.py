"""Terms, passages and differences of plain text."""
