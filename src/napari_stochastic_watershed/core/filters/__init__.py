"""Local operations on fields, in physical units."""
