"""Tables in and out, and other tools' files."""
