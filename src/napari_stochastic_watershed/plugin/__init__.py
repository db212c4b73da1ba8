"""The napari plugin. Imports run one way: widgets -> panels -> model -> layers. Only the first two know Qt."""
