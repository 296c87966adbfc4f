"""The fewest groups to hide from a network, with sets held as masks on its device."""
