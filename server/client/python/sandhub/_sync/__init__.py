# Generated from ../_async/__init__.py by `task generate`. Do not edit.
"""The library itself. Each module but runtime exists for asyncio, and in a form that blocks."""
