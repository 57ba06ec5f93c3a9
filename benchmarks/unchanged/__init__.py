"""Models as their own libraries write them, with and without `jo.accelerate`."""
