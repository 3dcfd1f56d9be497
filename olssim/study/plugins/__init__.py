"""Researchers' own estimators and distributions."""
