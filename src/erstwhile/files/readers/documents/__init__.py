"""Readers of documents: text, web pages, books, tables and mail."""
