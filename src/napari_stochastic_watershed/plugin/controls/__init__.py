"""magicgui widgets that hold no values of their own: each displays what it is given, and proposes changes."""
