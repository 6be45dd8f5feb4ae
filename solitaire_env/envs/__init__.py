"""The Gymnasium environments, single and batched, on one compiled core."""
