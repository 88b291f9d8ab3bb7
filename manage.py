#!/usr/bin/env python3
from lense.cli import main

if __name__ == "__main__":
    main()
