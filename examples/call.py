import json
import os
from urllib.request import Request, urlopen

url = os.environ["SANDBRIDGE_BRIDGE_URL"] + "/v1/tools/execute_python"
headers = {"Authorization": "Bearer " + os.environ["SANDBRIDGE_TOKEN"], "User-Agent": "example"}
for code in ["total = sum(range(101))", "total / 100"]:
    arguments = json.dumps({"code": code, "sessionId": "example"}).encode()
    result = json.load(urlopen(Request(url, arguments, headers)))
print(result["value"])
