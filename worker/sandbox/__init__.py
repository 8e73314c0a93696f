"""A throwaway cluster on loopback, for the demo, the tests and the benchmarks."""
