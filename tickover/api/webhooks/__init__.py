"""Other services' webhooks on their way to becoming signals."""
