"""What each command and public function does, without its flags and its printing."""
