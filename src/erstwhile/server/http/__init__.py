"""The HTTP app: bearer tokens, sign-in, limits and the routes for a second laptop."""
