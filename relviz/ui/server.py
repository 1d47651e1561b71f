"""Start and stop the web server, which holds the page, its routes and the rating study."""

import os
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from starlette.middleware import Middleware

from relviz.errors import RelvizError
from relviz.io.files import scratch_folder
from relviz.limits import MAX_FILE_BYTES
from relviz.study import web as study
from relviz.ui import gradio_guards, library_routes, page, routes
from relviz.ui.engine import Engine
from relviz.ui.library import ServedLibrary
from relviz.ui.visits import Visits

_SWEEP_SECONDS = 60


@contextmanager
def serving(
    engine: Engine,
    examples: Sequence[Path],
    host: str | None = None,
    port: int | None = None,
    library: Path | None = None,
) -> Iterator[str]:
    """Yield the address of a running app. Leaving stops it, and deletes every upload.

    Starting deletes those that a killed app left. `library` is a folder of results that every visitor can search.

    Gradio takes `host` from GRADIO_SERVER_NAME or else listens on loopback, and `port` from GRADIO_SERVER_PORT.
    """
    with scratch_folder(Path(tempfile.gettempdir())) as scratch:
        os.environ["GRADIO_TEMP_DIR"] = str(scratch / "api")
        # Gradio would keep timings of 10,000 requests, and tabulate them all after each, for a page that is off.
        os.environ.update(GRADIO_ANALYTICS_MAX_EVENTS="1", GRADIO_ANALYTICS_CACHE_FREQUENCY=str(sys.maxsize))
        visits = Visits(scratch / "visits")
        routers = [routes.routes(engine, visits, examples, bool(library)), study.routes(engine.detector)]
        if library:
            routers.append(library_routes.routes(ServedLibrary(library, engine), visits))
        blocks = page.build(engine, visits)
        try:
            _, url, _ = blocks.launch(
                server_name=host,
                server_port=port,
                app_kwargs={
                    "routes": [route for router in routers for route in router.routes],
                    "middleware": [
                        Middleware(gradio_guards.needed_routes_only),
                        Middleware(gradio_guards.without_idle_sessions, blocks),
                    ],
                },
                # Gradio would keep the last answer of 10,000 past visitors. Ours are in `visits`.
                state_session_capacity=1,
                theme=page.THEME,
                favicon_path=routes.LOGO,
                footer_links=["api"],
                max_file_size=MAX_FILE_BYTES,
                ssr_mode=False,
                run_history=False,
                enable_monitoring=False,
                quiet=True,
                prevent_thread_lock=True,
            )
        except OSError as error:
            raise RelvizError("The app cannot listen at that address and port: choose others.") from error
        stopped = threading.Event()

        def sweep() -> None:
            while not stopped.wait(_SWEEP_SECONDS):
                visits.sweep()

        threading.Thread(target=sweep, name="relviz-sweep", daemon=True).start()
        try:
            yield url.rstrip("/")
        finally:
            stopped.set()
            visits.close_all()
            blocks.close(verbose=False)
