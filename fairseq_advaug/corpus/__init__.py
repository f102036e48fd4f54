"""From raw parallel text to a folder that fairseq trains on, and back."""
