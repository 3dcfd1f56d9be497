"""What is built on studies and fits: fit, audit, solve, summarize, lecture figures and the explorer."""
