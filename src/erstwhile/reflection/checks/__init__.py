"""Importing a module registers its checks."""
