"""What a run did and how good its model is, as one HTML page."""
