"""Past decisions and the figures of rules, kept in the store for the console and `report`."""
