"""From a first hit onwards: what a file holds, a whole definition, and where a name is used."""
