"""Images, markers and tables on disk."""
