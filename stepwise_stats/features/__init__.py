"""Formula and frame to rows, response, matrix, terms and hierarchy."""
