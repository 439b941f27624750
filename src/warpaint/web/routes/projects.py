"""The start screen's routes: listing, making and deleting projects."""

import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request

from warpaint.api import CLIP, KEYFRAME
from warpaint.project.parts import Parts
from warpaint.web.creating import create, create_from
from warpaint.web.rendering.exports import FORMATS
from warpaint.web.routes.context import FileName, TheEditor, Upload, Visitor, words_of

router = APIRouter()


@router.get("/server")
def about_the_server(request: Request, editor: TheEditor, _: Visitor) -> dict[str, Any]:
    session = request.scope.get("session", {})
    session.update(session)  # which renews its cookie
    return {
        "max_upload": editor.library.max_upload,
        "formats": [{"name": name, **each._asdict()} for name, each in FORMATS.items()],
        "prompts": bool(find_spec("diffusers")),
        "key": session.get("key"),
    }


@router.get("/projects")
def list_projects(editor: TheEditor, visitor: Visitor) -> list[dict[str, Any]]:
    return editor.library.listed(visitor)


@router.post("/projects")
def upload_project(
    editor: TheEditor, visitor: Visitor, upload: Upload, name: FileName
) -> dict[str, Any]:
    library, draft, notes = editor.library, upload.parent.with_name("project"), list[str]()
    create(draft, upload, name, library.room_for, notes.append)
    return {"id": library.admit(draft, visitor), "notes": [*map(words_of(editor), notes)]}


@router.post("/demo")
def make_demo(editor: TheEditor, visitor: Visitor) -> dict[str, Any]:
    library = editor.library
    with library.room_for(CLIP.stat().st_size), library.drafting() as scratch:
        parts = Parts(Path(shutil.copy(CLIP, scratch)), {0: KEYFRAME})
        create_from(parts, draft := scratch / "project", "Big Buck Bunny", lambda _: None)
        return {"id": library.admit(draft, visitor), "notes": []}


@router.delete("/projects/{project}")
def delete_project(editor: TheEditor, visitor: Visitor, project: str) -> None:
    editor.delete(visitor, project)
