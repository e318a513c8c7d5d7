"""What runs within the sandbox.

Every call pays for these modules' imports, so they do without pathlib, typing and enum.
"""
