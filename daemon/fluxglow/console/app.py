"""The console as a web application."""

from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse, Response
from fastapi.staticfiles import StaticFiles
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Scope

from fluxglow.console import (
    audit_pages,
    bundle_pages,
    camera_pages,
    check_pages,
    login_pages,
    part_pages,
    picture_pages,
    queue_pages,
    shift_pages,
    station_pages,
    teach_model_pages,
    teach_pages,
    teach_view_pages,
)
from fluxglow.console.bundles import Bundles
from fluxglow.console.caller import Caller, SilentStationError
from fluxglow.console.guard import Guard
from fluxglow.console.logins import Logins
from fluxglow.console.pictures import Pictures
from fluxglow.console.served import Served
from fluxglow.console.site import Site, Visit
from fluxglow.console.templating import STATIC, STATIC_FOLDER
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.text import keys_in_words
from fluxglow.records.connection import DamagedError
from fluxglow.records.database import Database
from fluxglow.runtime.settings import describe

PAGES = (
    *(login_pages, station_pages, shift_pages, queue_pages, bundle_pages),
    *(check_pages, camera_pages, part_pages, picture_pages),
    *(teach_pages, teach_view_pages, teach_model_pages, audit_pages),
)
FAULTS = (
    HTTPException,
    RequestValidationError,
    ValidationError,
    FluxglowError,
    OSError,
    ClientDisconnect,
    Exception,  # which is logged too
)


class _LastingFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "max-age=31536000, immutable"
        return response


def _explained(error: Exception) -> tuple[str, int]:
    match error:
        case HTTPException():
            is_stock = error.detail == HTTPStatus(error.status_code).phrase
            return "this console has no such page" if is_stock else error.detail, error.status_code
        case RequestValidationError():
            return "this address has been mistyped or cut short; go back, and follow a link", 400
        case ValidationError():
            return keys_in_words(describe(error)), 400
        case SilentStationError():
            return str(error), 503
        case OSError():
            return f"the records cannot be read ({error.strerror}); check the station's disk", 503
        case DamagedError():
            return f"the records cannot be read ({error})", 503
        case FluxglowError() | ClientDisconnect():
            return str(error), 400
    return "the console has met an error of its own; the station's log has it", 500


def _refuse(request: Request, error: Exception) -> Response:
    message, code = _explained(error)
    try:
        response: Response = Visit(request).page("refusal.html", code, message=message)
    except (FluxglowError, OSError) as worse:  # every page needs the users' file and the records
        return PlainTextResponse(_explained(worse)[0], 503)
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    return response


def create_app(config: Served, db: Database, station: Caller) -> Guard:
    logins = Logins(db.state_dir, config.console.session_hours * 3600)
    app = FastAPI(openapi_url=None)
    for fault in FAULTS:
        app.add_exception_handler(fault, _refuse)
    app.state.site = Site(config, db, station, logins, Pictures(), Bundles(db, config.console.tubes))
    app.mount(STATIC, _LastingFiles(directory=STATIC_FOLDER))
    for pages in PAGES:
        app.include_router(pages.router)
    return Guard(app, config.console)
