"""Making a study: its methods, its plan and its execution."""
