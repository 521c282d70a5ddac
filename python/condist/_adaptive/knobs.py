import json, os
KNOBS = json.loads(os.environ.get("KNOBS", "{}"))
def k(name, default):
    return KNOBS.get(name, default)
