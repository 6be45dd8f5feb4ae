"""Result files in, answers out: summaries, audits, statistics, comparisons, plots and exports."""
