"""What every other folder may use: errors, paths, locks and the workspace."""
