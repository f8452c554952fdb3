"""Work across raters and recordings: scores, agreement and tuning."""
