"""The napari plugin. Imports run one way: widgets -> panels -> controls -> model -> layers. The last two know no Qt."""
