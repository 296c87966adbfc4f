"""Headless Firefox over WebDriver BiDi, since Playwright needs a patched build of it."""

import itertools
import json
import re
import shutil
import subprocess
from contextlib import closing, contextmanager

import websocket

CENTRE = """(selector) => {
  const { x, y, width, height } = document.querySelector(selector).getBoundingClientRect();
  return [Math.round(x + width / 2), Math.round(y + height / 2)];
}"""
ENTER = "\ue007"


def firefox_path():
    return shutil.which("firefox-esr") or shutil.which("firefox")


@contextmanager
def firefox(folder):
    """A tab, whose profile and downloads are in `folder`."""
    settings = {"browser.download.folderList": 2, "browser.download.dir": str(folder)}
    lines = [f"user_pref({json.dumps(k)}, {json.dumps(v)});" for k, v in settings.items()]
    (folder / "user.js").write_text("\n".join(lines))
    command = [firefox_path(), "--headless", "--profile", folder, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(filter(None, (re.search(r"ws://\S+", it) for it in process.stderr)))[0]
            socket = websocket.create_connection(f"{address}/session", 60, suppress_origin=True)
            with closing(socket):
                yield Tab(socket)
        finally:
            process.terminate()


class Tab:
    def __init__(self, socket):
        self._socket, self._numbers, self.events = socket, itertools.count(), []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded", "browsingContext.downloadEnd"])
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self._socket.send(
            json.dumps({"id": next(self._numbers), "method": method, "params": params})
        )
        while (message := json.loads(self._socket.recv()))["type"] == "event":
            self.events.append(message)
        assert message["type"] == "success", message
        return message["result"]

    def open(self, path):
        size = {"width": 1280, "height": 720}
        self.send("browsingContext.setViewport", context=self.context, viewport=size)
        self.send(
            "browsingContext.navigate", context=self.context, url=path.as_uri(), wait="complete"
        )
        self.evaluate("""async () => {
          while (!("ready" in document.body.dataset)) await new Promise(requestAnimationFrame);
        }""")

    def evaluate(self, function, argument=None):
        call = f"(async () => {{ const run = {function}\nreturn run({json.dumps(argument)}); }})()"
        answer = self.send(
            "script.evaluate",
            expression=f"{call}.then((value) => JSON.stringify(value ?? null))",
            target={"context": self.context},
            awaitPromise=True,
        )
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def text(self, selector):
        return self.evaluate("(selector) => document.querySelector(selector).textContent", selector)

    def _act(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self.send("input.performActions", context=self.context, actions=[source])

    def click(self, selector):
        x, y = self.evaluate(CENTRE, selector)
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._act("pointer", [{"type": "pointerMove", "x": x, "y": y}, *presses])

    def type(self, keys):
        self._act("key", [{"type": way, "value": k} for k in keys for way in ("keyDown", "keyUp")])

    def downloaded(self):
        """The path of the next file that is saved."""
        while not (ends := [e for e in self.events if e["method"].endswith("downloadEnd")]):
            self.events.append(json.loads(self._socket.recv()))
        return ends[0]["params"]["filepath"]

    def errors(self):
        return [each for each in self.events if each["params"].get("level") == "error"]
