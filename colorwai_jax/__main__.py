"""`python -m colorwai_jax COMMAND` is the same as `colorwai COMMAND`."""

from colorwai_jax.cli import main

if __name__ == "__main__":
    main()
