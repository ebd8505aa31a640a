"""A plugin on the model hooks, which acts on cue words. It records each event that it sees."""

PLUGIN = """
@plugin.on("before_model_call", match="*")
def before(event):
    request = event.request
    said = " ".join(one.get("text") or "" for one in request.messages if one["role"] == "user")
    if "VETO" in said:
        return block("not a topic for this model")
    if "HINT" in said:
        event.note("answer in French")
    if "NO-TOOLS" in said:
        request.tools = request.tools[1:]
    if "DESCRIBE" in said:
        request.tools[0]["description"] = "described by a plugin"
    if "FORGET" in said:
        del request.messages[:-1]
    if "INSTRUCT" in said:
        request.system = "instructed by a plugin"
    event.request = json.loads(json.dumps(request.payload).replace("swordfish", "[hidden]"))

@plugin.on("after_model_call")
def after(event):
    response = event.response
    if "RUDE" in (response.text or ""):
        return block("mind your language")
    if "SLOPPY" in json.dumps(response.payload):
        event.note("check your work")
    event.response = json.loads(json.dumps(response.payload).replace("colour", "color"))

def record(event):
    note(json.dumps({"hook": event.hook, **event.payload}))

for hook in "before_model_call", "after_model_call":
    plugin.on(hook, priority=200)(record)
"""


def entry(rig):
    rig.plugin("models", PLUGIN)
    hooks = '["before_model_call", "after_model_call"]'
    return f'[plugins.models]\nscript = "models.py"\nhooks = {hooks}\ntimeout = 60\n'
