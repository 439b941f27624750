"""The editor's routes, all of one project."""

import shutil
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Body, Path, Response
from fastapi.responses import FileResponse
from pydantic import Field

from warpaint.media.stills import read_layer
from warpaint.web.library import Missing
from warpaint.web.painting.pictures import keep
from warpaint.web.rendering.editing import FindRequest, PinRequest, PromptRequest, SelectRequest
from warpaint.web.rendering.exports import EXPORTS, ExportRequest, SuggestRequest
from warpaint.web.routes.context import TheEditor, TheProject, Upload, Visitor, words_of
from warpaint.web.view import EXPORT, view
from warpaint.web.work.actions import Action, Name
from warpaint.web.work.journal import About, picture_path
from warpaint.web.work.recipes import SOURCE

UNCHANGING = {"cache-control": "private, max-age=86400, immutable"}

AnyRequest = Annotated[
    SelectRequest | PinRequest | FindRequest | PromptRequest | ExportRequest | SuggestRequest,
    Field(discriminator="type"),
]
Export = Annotated[str, Path(pattern=f"^{EXPORT}$")]

router = APIRouter(prefix="/projects/{project}")


@router.get("")
def about(opened: TheProject) -> About:
    return opened.journal.about


@router.get("/view")
def watch(editor: TheEditor, opened: TheProject, playhead: int | None = None) -> dict[str, Any]:
    opened.watch(playhead)
    return view(opened, words_of(editor))


@router.post("/actions")
def act(opened: TheProject, action: Annotated[Action, Body()]) -> dict[str, int]:
    return {"revision": opened.act(action)}


@router.post("/jobs")
def start_job(editor: TheEditor, opened: TheProject, job: Annotated[AnyRequest, Body()]) -> None:
    if not job.is_quick:
        with editor.library.room_for(0):  # what it will write is not known yet
            pass
    opened.submit(job)


@router.delete("/jobs/{job}")
def cancel_job(opened: TheProject, job: Name) -> None:
    opened.cancel(job)


@router.put("/paused")
def pause(opened: TheProject, paused: Annotated[bool, Body(embed=True)]) -> None:
    opened.pause(paused)


@router.post("/pictures")
def upload_picture(editor: TheEditor, opened: TheProject, upload: Upload) -> dict[str, str]:
    picture = np.asarray(read_layer(upload))
    with editor.library.room_for(picture.nbytes):
        return {"picture": keep(opened.folder, picture)}


@router.get("/pictures/{name}.png")
def picture(opened: TheProject, name: Name) -> FileResponse:
    if not (path := picture_path(opened.folder, name)).is_file():
        raise Missing("there is no such picture")
    return FileResponse(path, headers=UNCHANGING)


@router.get("/frames/{recipe}/{index}.jpg")
def frame(editor: TheEditor, opened: TheProject, recipe: str, index: int) -> Response:
    opened.journal.check_frame(index)
    if recipe == SOURCE:
        data: bytes | None = opened.source.read(index)
    elif not (data := editor.cache.read(opened.preview.key(recipe, index))):
        raise Missing("that frame has not been rendered")
    return Response(data, media_type="image/jpeg", headers=UNCHANGING)


@router.get("/{name}.jpg")
def thumbnails(
    editor: TheEditor, visitor: Visitor, project: str, name: Literal["poster", "filmstrip"]
) -> FileResponse:
    return FileResponse(editor.library.folder(visitor, project) / f"{name}.jpg")


@router.get("/exports/{export}")
def download(opened: TheProject, export: Export) -> FileResponse:
    for path in (opened.folder / EXPORTS / export).glob("*"):
        return FileResponse(path, filename=path.name)
    raise Missing("there is no such export")


@router.delete("/exports/{export}")
def delete_export(opened: TheProject, export: Export) -> None:
    shutil.rmtree(opened.folder / EXPORTS / export, ignore_errors=True)
