"""One module for each kind of image file. Its `read` takes a `Choice` and gives a `Stored`."""
