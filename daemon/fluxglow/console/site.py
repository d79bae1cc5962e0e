"""What the pages share: the station's parts, and the visitor."""

import hmac
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import parse_qsl, quote

from fastapi import Depends, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from fluxglow.console.bundles import Bundles
from fluxglow.console.caller import Caller, SilentStationError
from fluxglow.console.logins import Logins, Session
from fluxglow.console.pictures import Pictures
from fluxglow.console.served import Served
from fluxglow.console.standing import Standing
from fluxglow.console.templating import TEMPLATES
from fluxglow.domain.health import Status
from fluxglow.domain.result import Result
from fluxglow.records.database import Database
from fluxglow.records.facts import ASSISTED, fact
from fluxglow.records.review import queue_length
from fluxglow.records.search import Query, find
from fluxglow.records.users import User, read_users

SCREEN_COOKIE_S = 400 * 24 * 3600  # the most that browsers allow; each page renews it


@dataclass(frozen=True)
class Site:
    config: Served
    db: Database
    station: Caller
    logins: Logins
    pictures: Pictures
    bundles: Bundles

    @property
    def has_tubes(self) -> bool:
        latest = find(self.db, Query(), 1)
        return latest[0].method == "mfl" if latest else self.config.console.tubes is not None

    @property
    def cookie(self) -> str:
        # A browser sends a host's cookies to all its ports, and one host may run several stations.
        return f"fluxglow-{self.config.console.port}"

    def give_cookie(self, response: Response, token: str, user: User) -> None:
        response.set_cookie(
            self.cookie,
            token,
            max_age=SCREEN_COOKIE_S if user.view_only else None,
            secure=self.config.console.cert_file is not None,
            httponly=True,
            samesite="strict",
        )

    def standings(self, results: list[Result]) -> list[Standing]:
        return [Standing.of(self.db, result) for result in results]


class Visit:
    """One request, and who makes it."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.site: Site = request.app.state.site
        self.token = request.cookies.get(self.site.cookie, "")
        self.session: Session | None = self.site.logins.session(self.token)
        self.may_view = self.session is not None or not self.site.config.console.exposed
        self.may_act = self.session is not None and self.session.user.may_act
        self.address = request.client.host if request.client else ""
        self._refreshes = request.headers.get("X-Refreshes")  # the open page that live.js is asking for
        self._silent: bool | None = None  # whether the station is, once it has been asked

    def page(self, template: str, code: int = 200, **values: object) -> HTMLResponse:
        site, request = self.site, self.request
        here = f"{request.url.path}?{request.url.query}".rstrip("?") if request.method == "GET" else "/"
        # Opening a page never waits for a station that hangs, but keeping it open finds that out.
        if self._refreshes and self._silent is None:
            self.status()
        common = {
            "station": site.config.station.name if self.may_view else "fluxglow",
            "session": self.session,
            "may_view": self.may_view,
            "may_act": self.may_act,
            "has_users": bool(read_users(site.db.state_dir)),
            "waiting": queue_length(site.db) if self.may_view else None,
            "assisted": fact(site.db, ASSISTED) if self.may_view else None,
            "has_recipes": site.config.station.recipes_dir is not None,
            "has_camera": site.config.camera,
            "has_tubes": self.may_view and site.has_tubes,
            "here": self._refreshes or here,
            "silent": self._silent,
        }
        response = HTMLResponse(TEMPLATES.get_template(template).render(common | values), code)
        if self.session and self.session.user.view_only:
            site.give_cookie(response, self.token, self.session.user)
        return response

    def status(self) -> Status | None:
        """None if the station does not answer. A page that says so can still recover by itself."""
        status = None
        with suppress(SilentStationError):
            status = self.site.station.status()
        self._silent = status is None
        return status

    def signed(self, form: dict[str, str]) -> Session:
        """The session, if the form came from one of its own pages."""
        if self.session is None:
            raise HTTPException(403, "you are not logged in, or your login has expired; log in again")
        if not hmac.compare_digest(form.get("csrf", "").encode(), self.session.csrf.encode()):
            raise HTTPException(403, "this page is from an earlier login; load it again")
        return self.session

    def actor(self, form: dict[str, str]) -> str:
        """The name that goes into the records."""
        user = self.signed(form).user
        if not user.may_act:
            raise HTTPException(403, user.lapse or f"{user.name} may only view")
        return user.name


def _viewer(visit: Annotated[Visit, Depends()]) -> Visit:
    if not visit.may_view:
        url = visit.request.url
        target = quote(f"{url.path}?{url.query}".rstrip("?"))
        raise HTTPException(303, "log in first", {"Location": f"/login?next={target}"})
    return visit


async def _form(request: Request) -> dict[str, str]:
    return dict(parse_qsl((await request.body()).decode(errors="replace")))


def see_other(url: str) -> RedirectResponse:
    return RedirectResponse(url, 303)


Anyone = Annotated[Visit, Depends()]
Viewer = Annotated[Visit, Depends(_viewer)]
Form = Annotated[dict[str, str], Depends(_form)]
