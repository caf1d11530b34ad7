"""Starts `erstwhile ui` from this interpreter's install, and loads its first page with every asset that it names."""

import re
import subprocess
import sys
from urllib.parse import urljoin
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())
command = [sys.executable, "-m", "erstwhile", "ui", "--port", "0", "--no-open"]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
    try:
        address = server.stdout.readline().rpartition(" ")[2].strip() or sys.exit("It printed no address.")
        page = browser.open(address).read().decode()
        assets = set(re.findall(r'"(/static/[^"#]+)', page)) or sys.exit("The first page names no asset.")
        for asset in assets:
            browser.open(urljoin(address, asset)).read()
    finally:
        server.terminate()
print(f"It served the first page and {len(assets)} assets.")
