"""Any classifier or scoring function of texts or sparse rows."""
