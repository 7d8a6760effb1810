"""Heß, Dopichaj and Maaß, "Multi-Value Classification of Very Short Texts", as published."""
