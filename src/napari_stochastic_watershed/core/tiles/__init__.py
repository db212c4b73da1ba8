"""An image as tiles and fields, so that threads and blocks run the same code."""
