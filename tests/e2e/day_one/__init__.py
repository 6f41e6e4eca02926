"""What a new cluster offers. These modules share one."""
