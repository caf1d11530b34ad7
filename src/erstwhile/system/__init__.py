"""This machine and outside services: settings, files, logs, git, embedders and language models."""
