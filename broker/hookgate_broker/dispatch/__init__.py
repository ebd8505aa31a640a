"""Events in flight, from their arrival to their decision."""
