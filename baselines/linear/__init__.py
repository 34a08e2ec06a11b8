"""Features and solvers for linear value estimates."""
