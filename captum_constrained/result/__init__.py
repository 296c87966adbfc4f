"""`Explanation` as plain data, and the text, summaries and plots that read it."""
