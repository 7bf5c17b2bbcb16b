"""The application: the endpoints, the playground and the reference page, behind the guard."""

from importlib.metadata import version
from importlib.resources import files
from pathlib import PurePath

from fastapi import APIRouter, FastAPI, Request, Response
from starlette.exceptions import HTTPException

from imm.server.api import add_endpoints
from imm.server.guard import Guard
from imm.server.live import LiveModel
from imm.server.openai.endpoints import add_openai_endpoints
from imm.server.replies import refusal
from imm.server.routing import JsonRoute
from imm.server.schemas import Failure
from imm.server.search import add_search_endpoints

_PAGES = {"playground.html": "/", "reference.html": "/docs"}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"


def create_app(live: LiveModel, token: str | None = None) -> FastAPI:
    app = FastAPI(
        title="imm serve",
        summary="A language model that learns while it answers, and can unlearn again.",
        version=version("streamgram"),
        docs_url=None,  # FastAPI's own pages load their scripts from another site
        redoc_url=None,
        redirect_slashes=False,
        responses={"4XX": {"model": Failure, "description": "Refused, and nothing was changed."}},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={HTTPException: _refuse},
    )
    app.router.route_class = JsonRoute
    add_endpoints(app.router, live)
    add_search_endpoints(app.router, live)
    add_openai_endpoints(app.router, live)
    open_paths = {"/health", "/openapi.json", *_add_pages(app.router)}
    app.add_middleware(Guard, token=token, open_paths=open_paths)
    return app


def _add_pages(router: APIRouter) -> list[str]:
    """Serve the static files, which may load nothing from elsewhere. Return their paths."""
    contents = {
        _PAGES.get(file.name, f"/static/{file.name}"): (file.read_bytes(), kind)
        for file in files("imm.server").joinpath("static").iterdir()
        if (kind := _TYPES.get(PurePath(file.name).suffix))
    }

    async def page(request: Request) -> Response:
        content, kind = contents[request.scope["path"]]
        return Response(content, headers={"content-security-policy": _POLICY}, media_type=kind)

    for path in contents:
        router.add_route(path, page, include_in_schema=False)
    return list(contents)


async def _refuse(_: Request, error: HTTPException) -> Response:
    return refusal(error.status_code, error.detail, error.headers)
