"""The parts of the server, put together."""

from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException

from imm.server.api import add_endpoints
from imm.server.guard import Guard
from imm.server.live import LiveModel
from imm.server.openai.endpoints import add_openai_endpoints
from imm.server.pages import add_pages
from imm.server.replies import refusal
from imm.server.routing import JsonRoute
from imm.server.schemas import Failure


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
    add_openai_endpoints(app.router, live)
    open_paths = {"/health", "/openapi.json", *add_pages(app.router)}
    app.add_middleware(Guard, token=token, open_paths=open_paths)
    return app


async def _refuse(_: Request, error: HTTPException) -> Response:
    return refusal(error.status_code, error.detail, error.headers)
