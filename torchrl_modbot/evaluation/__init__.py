"""Scores per body, and reports of them."""
