"""The editor in the browser: a small HTTP API, and the static page that uses it."""
