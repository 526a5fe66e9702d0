"""What the hosted models share: connections, prices and faults."""
