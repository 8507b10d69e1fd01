"""The command `serve`."""

import ipaddress
import logging
from argparse import Namespace

from upcurve import extras, startup
from upcurve.cli.listening import Saying, host_of, listen, url_of
from upcurve.units import parse_bytes


def serve(arguments: Namespace) -> None:
    extras.require("serve")
    most_bytes = parse_bytes(arguments.max_size)
    startup.import_arrow()
    import uvicorn

    from upcurve.serving.app import create_app
    from upcurve.serving.latest import Latest

    log = logging.getLogger("upcurve")
    log.setLevel(logging.INFO)
    log.addHandler(Saying())
    latest = Latest(arguments.run)
    with listen(arguments.host, arguments.port) as listener:
        hosts = ["*"]
        # A web page could otherwise reach a local server, by pointing its own name at it.
        if ipaddress.ip_address(listener.getsockname()[0]).is_loopback or arguments.allow_host:
            hosts = ["localhost", host_of(listener), arguments.host, *arguments.allow_host]
        app = create_app(latest, most_bytes, hosts)
        print(f"Serving on {url_of(listener)} with documentation at /docs", flush=True)
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
