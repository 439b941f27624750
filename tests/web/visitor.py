"""A client of the API, on a server of the test's own."""

from pathlib import Path
from uuid import uuid4

import httpx

from tests.web.browser import until

MINIATURE = Path(__file__).parents[1] / "fixtures" / "miniature"
TINY_MODEL = {"model": f"{MINIATURE}/base", "controlnet": f"{MINIATURE}/controlnet", "steps": 2}


class Visitor(httpx.Client):
    def __init__(self, address):
        own = {"x-warpaint": "1"}
        super().__init__(base_url=f"{address}api/", headers=own, timeout=None, trust_env=False)

    def upload(self, path, route="projects", name=None):
        return self.post(route, params={"name": name or path.name}, content=path.read_bytes())

    def open(self, path):
        """Make a project, which the other methods then work on."""
        made = self.upload(path).raise_for_status().json()
        self.project = f"projects/{made['id']}"
        return made

    def act(self, *actions):
        for action in actions:
            self.post(f"{self.project}/actions", json=action.model_dump()).raise_for_status()

    def view(self, **given):
        return self.get(f"{self.project}/view", params=given).raise_for_status().json()

    def start(self, **job):
        job["id"] = uuid4().hex
        self.post(f"{self.project}/jobs", json=job).raise_for_status()
        return job["id"]

    def job(self, name):
        return next(job for job in self.view()["jobs"] if job["id"] == name)

    def end_of(self, name):
        until(lambda: self.job(name)["status"] not in ("waiting", "running"), "the job's end")
        return self.job(name)

    def add_painting(self, path, frame=0):
        stored = self.upload(path, f"{self.project}/pictures").raise_for_status().json()
        return self.end_of(self.start(type="find", name=path.name, frame=frame, **stored))

    def fetch(self, name, folder):
        """What an export made."""
        job = self.end_of(name)
        assert job["status"] == "done", job["note"]
        (export,) = (each for each in self.view()["exports"] if each["id"] == job["download"])
        path = folder / export["name"]
        path.write_bytes(self.get(f"{self.project}/exports/{export['id']}").content)
        return path
