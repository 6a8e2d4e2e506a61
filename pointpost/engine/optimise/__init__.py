"""Finding a maximum of a compiled density, and deciding what was found."""
