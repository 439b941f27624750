// Requests to the server. One that needs a sign-in waits for that, and is then sent again.
import { signIn } from "./signin.js";

const TIMEOUT_MS = 15000;
const UNREACHABLE = "The server cannot be reached.";

/** A request that failed. Unless it is `final`, the same one may succeed later. */
export class Failure extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
    this.final = status >= 400 && status < 500;
  }
}

/** A `body` is a file, or anything that JSON holds. Only XMLHttpRequest reports on an upload. */
function send(method, path, body, { onProgress, timeout }) {
  return new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    const isFile = body instanceof Blob;
    request.open(method, `api/${path}`);
    request.timeout = timeout ?? (isFile ? 0 : TIMEOUT_MS);
    request.setRequestHeader("X-Warpaint", "1");
    request.setRequestHeader("Content-Type", `application/${isFile ? "octet-stream" : "json"}`);
    if (onProgress) request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onloadend = () => {
      const { status, response } = request;
      const fallback = status ? `The server answered with error ${status}.` : UNREACHABLE;
      if (status === 200) resolve(response);
      else reject(new Failure(status, response?.detail ?? fallback));
    };
    request.send(isFile ? body : JSON.stringify(body));
  });
}

export async function call(method, path, body, options = {}) {
  for (;;) {
    try {
      return await send(method, path, body, options);
    } catch (error) {
      if (error.status !== 401) throw error;
      await signIn((given) => send("POST", "session", given, {}));
    }
  }
}

export async function upload(path, file, server, onProgress) {
  const name = file.name || "picture";
  if (file.size > server.max_upload * 1e6) {
    const limit = server.max_upload.toLocaleString("en");
    throw new Failure(413, `${name} is larger than ${limit} MB, which is the limit.`);
  }
  // A folder, or a file that has gone, would look like a lost connection and be sent for ever.
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw new Failure(400, `${name} cannot be read. A folder must be zipped first.`);
    });
  return call("POST", `${path}?${new URLSearchParams({ name })}`, file, { onProgress });
}
