"""The parts from which the widgets are put together. Each shows the model and passes on what the user does."""
