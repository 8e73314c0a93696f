"""A real Prometheus, asked as Grafana would ask it."""

import re
import time

import aiohttp
import yaml

from tests.grafana.boards import FOLDER
from worker.sandbox.plane import HttpServer
from worker.sandbox.process import LOOPBACK, free_port


class Prometheus(HttpServer):
    def __init__(self, program, folder, ports, tls_ports, authority):
        def job(name, ports, **more):
            targets = [f"{LOOPBACK}:{port}" for port in ports]
            return {"job_name": name, "static_configs": [{"targets": targets}], **more}

        config = {
            "global": {"scrape_interval": "1s"},
            "rule_files": [str(FOLDER / "alerts.yaml")],
            "scrape_configs": [
                job("usher", ports),
                job("webhook", tls_ports, scheme="https", tls_config={"ca_file": str(authority)}),
            ],
        }
        (folder / "prometheus.yaml").write_text(yaml.safe_dump(config))
        address = f"{LOOPBACK}:{free_port()}"
        self.url, self.ready_url = f"http://{address}", f"http://{address}/-/ready"
        flags = [
            f"--config.file={folder / 'prometheus.yaml'}",
            f"--storage.tsdb.path={folder / 'data'}",
            f"--web.listen-address={address}",
        ]
        super().__init__("prometheus", [program, *flags], folder / "prometheus.log")

    async def query(self, expr, at=None):
        form = {"query": expr, "time": f"{at or time.time():.3f}"}
        async with (
            aiohttp.ClientSession() as session,
            session.post(f"{self.url}/api/v1/query", data=form) as reply,
        ):
            answer = await reply.json()
        assert answer["status"] == "success", (expr, answer)
        return answer["data"]["result"]

    async def scrapes(self, since, until):
        """For each target, the times of its good scrapes."""
        found = await self.query(f"up[{int((until - since) * 1000)}ms]", until)
        return [[at for at, value in series["values"] if value == "1"] for series in found]

    async def lines(self, panel, since, until, kind=".+"):
        """The values by legend, with the time range for the rate interval too."""
        window, lines = f"{int((until - since) * 1000)}ms", {}
        for target in panel["targets"]:
            expr = re.sub(r"\$__(range|rate_interval)", window, target["expr"]).replace("$kind", kind)
            legend = target["legendFormat"].replace("{{", "{").replace("}}", "}")
            for series in await self.query(expr, until):
                name = legend.format_map(series["metric"])
                assert name not in lines, f"{panel['title']} has two lines named {name}"
                lines[name] = float(series["value"][1])
        return lines
