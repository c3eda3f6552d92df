"""Where the failure begins. A hunt ends at a boundary, which names nothing until it is proven."""
