"""What every part needs: errors, failures, array types and compilation."""
