"""The single and the vector Gymnasium environments, which share one compiled core."""
