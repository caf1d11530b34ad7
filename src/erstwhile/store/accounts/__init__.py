"""The tables of users, tokens, sessions and connected apps."""
