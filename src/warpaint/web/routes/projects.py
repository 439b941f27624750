"""The start screen's routes: listing, making and deleting projects."""

import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request

from warpaint.api import CLIP, KEYFRAME
from warpaint.project.parts import Parts
from warpaint.web.creating import create, left_behind, unpacked
from warpaint.web.rendering.exports import FORMATS
from warpaint.web.routes.context import FileName, TheEditor, Upload, Visitor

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
    with unpacked(upload, editor.library.room_for) as parts:
        create(parts, draft := upload.parent.with_name("project"), name)
    lost = ", ".join(left_behind(parts, editor.options))
    note = f"The server sets these options itself, and not as the project had them: {lost}."
    return {"id": editor.library.admit(draft, visitor), "notes": [note] if lost else []}


@router.post("/demo")
def make_demo(editor: TheEditor, visitor: Visitor) -> dict[str, Any]:
    library = editor.library
    with library.room_for(CLIP.stat().st_size), library.drafting() as scratch:
        parts = Parts(Path(shutil.copy(CLIP, scratch)), {0: KEYFRAME})
        create(parts, draft := scratch / "project", "Big Buck Bunny")
        return {"id": library.admit(draft, visitor), "notes": []}


@router.delete("/projects/{project}")
def delete_project(editor: TheEditor, visitor: Visitor, project: str) -> None:
    editor.delete(visitor, project)
