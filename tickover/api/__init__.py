"""What Tickover serves over HTTP: the API, its metrics, and Flower."""
