"""Physics engines behind one contract. Nothing here knows a task."""
