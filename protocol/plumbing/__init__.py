"""What any program needs, and every package shares: errors, files, processes and numbers."""
