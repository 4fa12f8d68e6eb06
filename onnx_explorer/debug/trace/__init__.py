"""What did each node give? The values of one run, and why it failed."""
