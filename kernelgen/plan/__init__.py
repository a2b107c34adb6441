"""Plans: every choice that an op's C depends on, made before it is rendered."""
