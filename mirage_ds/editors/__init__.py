"""What puts a defect on a photo: local painters and image models."""
