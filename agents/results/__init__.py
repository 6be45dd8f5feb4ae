"""Reading result files: summaries, audits, statistics and exports."""
