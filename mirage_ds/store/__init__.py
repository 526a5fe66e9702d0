"""What is stored in `OUT/work`: state, pictures, results and decisions."""
