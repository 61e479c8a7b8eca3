"""The report in Debian's Firefox, driven over WebDriver BiDi. Playwright needs its own build."""

import json
import re
import shutil
import subprocess

import pytest
from support import needs
from websockets.sync.client import connect

# With no name lookups and no proxy, Firefox's own services cannot call out.
QUIET = {"network.dns.disabled": True, "network.trr.mode": 5, "network.proxy.type": 0}


@pytest.fixture
def firefox(tmp_path):
    """A function that sends a command to its one tab, and gives the result."""
    lines = [
        f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in QUIET.items()
    ]
    (tmp_path / "user.js").write_text("\n".join(lines))
    program = needs(shutil.which("firefox-esr"), "firefox-esr")
    command = [program, "--headless", "--profile", tmp_path, "--remote-debugging-port", "0"]
    with subprocess.Popen([*command, "about:blank"], stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(m[0] for line in process.stderr if (m := re.search(r"ws://\S+", line)))
            assert address.startswith("ws://127.0.0.1:")
            with connect(f"{address}/session", proxy=None, open_timeout=120) as socket:

                def send(method, **params):
                    socket.send(json.dumps({"id": 1, "method": method, "params": params}))
                    answer = json.loads(socket.recv(120))
                    assert answer["type"] == "success", answer
                    return answer["result"]

                send("session.new", capabilities={})
                tab = send("browsingContext.getTree")["contexts"][0]["context"]
                yield lambda method, **params: send(
                    method, context=tab, target={"context": tab}, **params
                )
        finally:
            process.terminate()


def test_it_draws_takes_a_click_on_the_map_and_survives_a_reload(firefox, cities):
    def evaluate(script):
        found = firefox(
            "script.evaluate", expression=f"JSON.stringify({script})", awaitPromise=False
        )
        assert found["type"] == "success", found
        return json.loads(found["result"]["value"])

    firefox("browsingContext.navigate", url=f"{cities.address}#city=Port+Alder", wait="complete")
    names = evaluate("[...document.querySelectorAll('[data-rank] bdi')].map((b) => b.textContent)")
    assert names == list(cities.live()["name"].head(15))
    box = evaluate("""(() => {
        const marker = [...document.querySelectorAll('#map text.top')].at(-3);
        marker.scrollIntoView({block: 'center'});
        return marker.getBoundingClientRect();
    })()""")
    spot = {"x": round(box["x"] + box["width"] / 2), "y": round(box["y"] + box["height"] / 2)}
    click = [{"type": "pointerMove", **spot}]
    click += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
    firefox("input.performActions", actions=[{"type": "pointer", "id": "mouse", "actions": click}])
    firefox("browsingContext.reload", wait="complete")
    shown = evaluate("[city.value, breakdown.querySelector('h3').textContent]")
    assert shown == ["Port Alder", names[2]]
