"""Performance measures with their Monte Carlo SEs, as pure functions of arrays over replications."""
