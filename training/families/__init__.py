"""Task families. Each module has a function ``sample_task(rng)`` that returns a random `Task`."""
