"""The live view on screen. Only this package imports Textual."""
