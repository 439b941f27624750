"""What the routes have in common: who is asking, of which project, and what they upload."""

import re
from collections.abc import AsyncIterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import anyio
from fastapi import Depends, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool

from warpaint.web.editor import Editor, OpenProject
from warpaint.web.library import MEGABYTE, TooLarge
from warpaint.web.view import Words
from warpaint.web.wording import for_the_page


async def _editor(request: Request) -> Editor:
    return request.app.state.editor


async def _visitor(request: Request) -> str:
    return request.app.state.door.visitor(request)


def words_of(editor: Editor) -> Words:
    return lambda line: for_the_page(line, editor.library.home, editor.scratch)


TheEditor = Annotated[Editor, Depends(_editor)]
Visitor = Annotated[str, Depends(_visitor)]
FileName = Annotated[str, Query(min_length=1, max_length=1000)]


def _project(editor: TheEditor, visitor: Visitor, project: str) -> OpenProject:
    return editor.open(visitor, project)


async def _upload(
    request: Request, editor: TheEditor, _: Visitor, name: FileName
) -> AsyncIterator[Path]:
    """The request's body as a file, alone in a folder that lasts as long as the request."""
    library = editor.library
    if not (length := request.headers.get("content-length")):
        raise HTTPException(411, "An upload must state its length.")
    if int(length) > library.max_upload * MEGABYTE:
        raise TooLarge(f"{name}: is larger than {library.max_upload:,} MB, which is the limit")
    with ExitStack() as stack:
        await run_in_threadpool(stack.enter_context, library.room_for(int(length)))
        (folder := stack.enter_context(library.drafting()) / "upload").mkdir()
        path = folder / (re.sub(r"[^\w .-]", "_", name)[-60:].strip(". ") or "file")
        async with await anyio.open_file(path, "wb") as file:
            async for chunk in request.stream():
                await file.write(chunk)
        yield path


TheProject = Annotated[OpenProject, Depends(_project)]
Upload = Annotated[Path, Depends(_upload, scope="function")]
