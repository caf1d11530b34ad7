"""The picture of the graph: what goes into it (`scenes`, `atlas`), where (`layout`), and how it looks (`drawing`)."""
