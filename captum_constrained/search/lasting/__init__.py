"""Changes that other models must accept as well."""
