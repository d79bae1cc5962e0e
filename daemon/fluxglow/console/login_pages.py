"""Logging in and out."""

import re
from typing import Annotated

from fastapi import APIRouter, Query, Response

from fluxglow.console.site import Anyone, Form, see_other

router = APIRouter()


def _on_this_site(target: str) -> str:
    return target if re.fullmatch(r"/(?!login)(\w[\w/.%?&=+-]*)?", target, re.ASCII) else "/"


@router.get("/login")
def login_page(visit: Anyone, target: Annotated[str, Query(alias="next")] = "/") -> Response:
    return visit.page("login.html", target=_on_this_site(target), name="", wrong=False)


@router.post("/login")
def log_in(visit: Anyone, form: Form) -> Response:
    site, name, target = visit.site, form.get("name", ""), _on_this_site(form.get("next", "/"))
    user = site.logins.verify(name, form.get("password", ""), visit.address)
    if user is None:
        return visit.page("login.html", 403, target=target, name=name, wrong=True)
    site.logins.close(visit.token)
    response = see_other(target)
    site.give_cookie(response, site.logins.open(user), user)
    return response


@router.post("/logout")
def log_out(visit: Anyone, form: Form) -> Response:
    if visit.session:
        visit.signed(form)
    visit.site.logins.close(visit.token)
    response = see_other("/")
    response.delete_cookie(visit.site.cookie)
    return response
