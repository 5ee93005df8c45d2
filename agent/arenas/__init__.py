"""The places where an agent plays live trials."""
