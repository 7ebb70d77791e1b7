"""All that is known of one repository, and the graph that questions are asked of."""
