"""What only serves to read the work folders of earlier releases."""
