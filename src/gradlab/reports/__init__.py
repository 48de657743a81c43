"""Figures, text and HTML, drawn from plain values."""
