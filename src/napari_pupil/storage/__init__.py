"""The `.pupil` file: its schema, its records, where it is kept, and its backups."""
