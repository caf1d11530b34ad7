"""What the pretrained models share: the cache, the download from the hub, and loading in the background."""
