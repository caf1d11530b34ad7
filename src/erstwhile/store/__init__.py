"""Tables, migrations and engines. Nothing outside this package knows SQL."""
