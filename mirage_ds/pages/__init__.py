"""What the review and the study share: the server, and the pages' files."""
