"""The status pages and the HTTP routes. Reads the store and the queue, and changes no bisection."""
