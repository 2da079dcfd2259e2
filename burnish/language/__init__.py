"""Words and sentences, in English and Korean."""
