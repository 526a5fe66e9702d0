"""Running tasks on devices, in threads, processes or the ranks of a launcher."""
