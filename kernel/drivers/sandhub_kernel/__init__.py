"""The Python driver. It uses only the standard library, and imports most modules lazily to start fast."""
