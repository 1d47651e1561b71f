"""Start the web app, as `relviz app` does. A Hugging Face Space runs this file."""

import sys

from relviz.cli import main

if __name__ == "__main__":
    sys.exit(main(["app", *sys.argv[1:]]))
