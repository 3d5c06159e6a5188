"""The library on the user's own files of outputs, with no study."""
