"""Which proxy leads to the API server, by Go's rules. urllib's know no CIDR in NO_PROXY."""

import os
from contextlib import suppress
from ipaddress import ip_address, ip_network

from yarl import URL


def proxy_for(server: str, proxy_url: str) -> str | None:
    """The kubeconfig's `proxy-url` outranks the environment. Raises ValueError."""
    url, source, proxy = URL(server), "proxy-url", proxy_url
    if not proxy:
        source = f"{url.scheme.upper()}_PROXY"
        proxy = _variable(source)
        if not proxy or _is_exempt(url):
            return None
        proxy = proxy if "://" in proxy else f"http://{proxy}"
    try:
        parsed = URL(proxy)
    except ValueError:
        parsed = URL()  # The error could quote a password.
    if parsed.scheme.startswith("socks"):
        raise ValueError(f"{source} is a SOCKS proxy, which is not supported. Use `kubectl proxy`")
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise ValueError(f"{source} is not a URL such as http://proxy:3128")
    return proxy


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _is_exempt(url: URL) -> bool:
    rules = ["127.0.0.0/8", "::1", *_variable("NO_PROXY").lower().split(",")]
    return url.host == "localhost" or any(_matches(rule.strip(), url) for rule in rules)


def _matches(rule: str, url: URL) -> bool:
    host = url.raw_host or ""
    if rule == "*":
        return True
    # A rule with another port keeps it, and so matches no host.
    names = {rule, rule.removesuffix(f":{url.port}").strip("[]")}
    try:
        address = ip_address(host)
    except ValueError:
        domains = (name.removeprefix("*") if name.startswith("*.") else name for name in names if name)
        return any(host == each or host.endswith("." + each.removeprefix(".")) for each in domains)
    for name in names:
        with suppress(ValueError):
            if address in ip_network(name, strict=False):
                return True
    return False
