"""An editor for cuda-clangd: client.py FILE [OLD=NEW | fix | hints | lenses | hover@TEXT]...

Prints the diagnostics after opening the file and after each step, which types over some text or
takes the first quick-fix. The other steps print what the editor would show.
The file on disk never changes; the buffer ends up in FILE.buffer.
"""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

signal.alarm(300)
path = Path(sys.argv[1]).resolve()
document = {"uri": path.as_uri()}
server = subprocess.Popen(
    ["cuda-clangd", "--log=error", "--background-index=false"],
    stdin=subprocess.PIPE,
    stdout=subprocess.PIPE,
    env={**os.environ, "XDG_CONFIG_HOME": str(Path(__file__).resolve().parent)},
)


def send(method, params, **more):
    body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
    server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    server.stdin.flush()


def receive(is_wanted):
    while True:
        length = int(server.stdout.readline().split(b":")[1])
        server.stdout.readline()
        if is_wanted(message := json.loads(server.stdout.read(length))):
            return message


def ask(method, params):
    send(method, params, id=method)
    return receive(lambda message: message.get("id") == method)["result"]


def diagnostics_of(version):
    found = receive(lambda message: message.get("params", {}).get("version") == version)
    print(f"version {version}")
    for item in found["params"]["diagnostics"]:
        start, level = item["range"]["start"], "error" if item["severity"] == 1 else "warning"
        place = f"{path.name}:{start['line'] + 1}:{start['character'] + 1}"
        print(f"{place}: {level}: {item['message'].splitlines()[0]} [{item.get('code')}]")
    return found["params"]["diagnostics"]


def quick_fixed(text, diagnostics):
    def offset(position):
        return sum(map(len, text.splitlines(True)[: position["line"]])) + position["character"]

    for item in diagnostics:
        context = {"diagnostics": [item], "only": ["quickfix"]}
        request = {"textDocument": document, "range": item["range"], "context": context}
        for action in ask("textDocument/codeAction", request):
            print("fix:", action["title"])
            edits = [
                (offset(edit["range"]["start"]), offset(edit["range"]["end"]), edit["newText"])
                for edit in action["edit"]["changes"][document["uri"]]
            ]
            for start, end, new in sorted(edits, reverse=True):
                text = text[:start] + new + text[end:]
            return text
    raise SystemExit("no quick-fix")


def show(step, text):
    lines = text.splitlines()
    request = {"textDocument": document}
    if step == "hints":
        whole = {"start": {"line": 0, "character": 0}, "end": {"line": len(lines), "character": 0}}
        for hint in ask("textDocument/inlayHint", {**request, "range": whole}):
            line = lines[hint["position"]["line"]].encode("utf-16-le")
            before = line[: 2 * hint["position"]["character"]].decode("utf-16-le")
            print("hint:", before.strip(), hint["label"])
    elif step == "lenses":
        for lens in ask("textDocument/codeLens", request):
            print(f"lens: {lens['range']['start']['line'] + 1}:", lens["command"]["title"])
    else:
        before = text[: text.index(step.removeprefix("hover@"))].split("\n")
        position = {"line": len(before) - 1, "character": len(before[-1].encode("utf-16-le")) // 2}
        hover = ask("textDocument/hover", {**request, "position": position})
        print("hover:", hover["contents"]["value"])


literals = {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": ["quickfix"]}}}
abilities = {"codeAction": literals, "publishDiagnostics": {"relatedInformation": True}}
ask("initialize", {"capabilities": {"textDocument": abilities}})
send("initialized", {})
text = path.read_text()
opened = {**document, "languageId": "cuda", "version": 1, "text": text}
send("textDocument/didOpen", {"textDocument": opened})
diagnostics = diagnostics_of(1)
for version, step in enumerate(sys.argv[2:], 2):
    if step in ("hints", "lenses") or step.startswith("hover@"):
        show(step, text)
        continue
    text = quick_fixed(text, diagnostics) if step == "fix" else text.replace(*step.split("=", 1))
    changed = {**document, "version": version}
    send("textDocument/didChange", {"textDocument": changed, "contentChanges": [{"text": text}]})
    diagnostics = diagnostics_of(version)
Path(f"{path}.buffer").write_text(text)
ask("shutdown", None)
send("exit", None)
sys.exit(server.wait())
