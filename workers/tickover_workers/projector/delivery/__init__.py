"""Results, notices and alerts on their way to webhooks, chat and mail."""
