"""What the widgets of one viewer share, and the thread that computes it. Nothing here imports Qt."""
