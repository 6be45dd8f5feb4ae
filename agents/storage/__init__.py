"""Reading and writing every stored format: result files, run folders, weights, configs and decks."""
