"""The dataset format of the AutoDL challenge, read and written without TensorFlow."""
