"""What an open page asks every few seconds, to learn whether any process has changed the memory."""

from starlette.responses import JSONResponse

from erstwhile.web.routing import page
from erstwhile.web.visit import Visit


@page("/pulse")
def pulse(visit: Visit) -> JSONResponse:
    return JSONResponse(visit.pulse())
