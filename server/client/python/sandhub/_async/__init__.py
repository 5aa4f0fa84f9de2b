"""The library itself. Each module but runtime exists for asyncio, and in a form that blocks."""
