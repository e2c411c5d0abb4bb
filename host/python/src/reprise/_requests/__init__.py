"""One request of the requests library and its attempts, as the driver sees them."""
