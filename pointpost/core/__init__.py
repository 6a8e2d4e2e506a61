"""What every layer shares: records, the lesson contract and the compiled density."""
