"""The searches. Each proposes changes, and none decides whether they succeeded."""
