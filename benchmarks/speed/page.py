"""Use the page with the requests that a browser would send, on a server started here."""

import json
import time
from pathlib import Path
from typing import Any

import httpx

from warpaint.web.server import serve

SERVERS_OWN = ("device", "model", "controlnet")


class Visitor:
    def __init__(self, client: httpx.Client) -> None:
        self.client, config = client, client.get("/config").json()
        self.kinds = {part["id"]: part["type"] for part in config["components"]}
        self.actions = {action["api_name"]: action for action in config["dependencies"]}

    def upload(self, path: str) -> dict[str, Any]:
        with Path(path).open("rb") as file:
            stored = self.client.post("/gradio_api/upload", files={"files": file}).json()[0]
        return {"path": stored, "meta": {"_type": "gradio.FileData"}}

    def do(self, name: str, **values: Any) -> None:
        """Run an action, given its controls' values by kind, and fetch the files that it offers."""
        action, session = self.actions[name], {"session_hash": "benchmark"}
        data = [values.get(self.kinds[part]) for part in action["inputs"]]
        call = {"fn_index": action["id"], "data": data, **session}
        self.client.post("/gradio_api/queue/join", json=call).raise_for_status()
        with self.client.stream("GET", "/gradio_api/queue/data", params=session) as stream:
            events = (json.loads(line[5:]) for line in stream.iter_lines() if line)
            result = next(event for event in events if event["msg"] == "process_completed")
        if not result["success"]:
            raise RuntimeError(f"{name}: {result['output']}")
        for value in result["output"]["data"]:
            file = value.get("value", value) if isinstance(value, dict) else None
            if isinstance(file, dict) and "url" in file:
                self.client.get(file["url"]).raise_for_status()


def visit(command: str, arguments: list, options: dict) -> float:
    """Seconds from the video's upload to the end of the result's download."""
    with (
        serve(**{name: options[name] for name in SERVERS_OWN if name in options}) as address,
        httpx.Client(base_url=address, timeout=None, trust_env=False) as client,
    ):
        visitor, start = Visitor(client), time.perf_counter()
        visitor.do("open", file=visitor.upload(arguments[0]))
        for index, path in (key.split("=", 1) for key in options.get("keyframe", ())):
            if int(index):
                visitor.do("go_to", slider=int(index))
            visitor.do("upload", uploadbutton=visitor.upload(path))
        if "at" in options:
            visitor.do("go_to", slider=options["at"])
        action = {"restyle": "run", "frame": "export", "suggest": "suggest"}[command]
        visitor.do("preview" if options.get("preview") else action, textbox=options.get("prompt"))
        return time.perf_counter() - start
