"""The mapping rules. A layer compares what Dataform says with what is stored, and returns a plan."""
