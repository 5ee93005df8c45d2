"""What every package needs: genes, champion files, errors, models, files and numbers."""
