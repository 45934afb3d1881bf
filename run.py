"""`python run.py COMMAND` is the same as `colorwai COMMAND`."""

from colorwai_jax.cli import main

if __name__ == "__main__":
    main()
