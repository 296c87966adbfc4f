"""What all explainers share: goals, distances, the search loop, the final check, the result."""
