"""Changes that wait for the owner, and the decisions on them."""
