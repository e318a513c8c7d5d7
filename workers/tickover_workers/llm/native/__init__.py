"""The providers' own APIs, through pydantic-ai's model classes. Retries, fallback and budgets stay ours."""
