"""Running on JAX: compiling, devices, random streams and memory."""
