"""From a relief to basins, their graph and merge tree, and from the tree to labels."""
