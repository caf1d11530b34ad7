"""What a client discovers from the address alone. The SDK's models have no place for this server's keys."""

from typing import Any, get_args

from erstwhile.server.http.middleware import Site
from erstwhile.server.oauth.clients import GRANT_TYPES, Method

RESOURCE = "/.well-known/oauth-protected-resource"
SERVER = "/.well-known/oauth-authorization-server"
KEYS = "/.well-known/jwks.json"
# At the root, where clients of MCP's 2025-03-26 revision look without asking.
AUTHORIZE = "/authorize"
TOKEN = "/token"
REGISTER = "/register"
REVOKE = "/revoke"


def of_resource(site: Site, host: str) -> dict[str, Any]:
    """Return the protected resource's metadata (RFC 9728)."""
    return {
        "resource": f"{site.as_called(host)}/mcp",
        "resource_name": "Erstwhile",
        "authorization_servers": [site.url],
        "bearer_methods_supported": ["header"],
    }


def of_server(site: Site, *, takes_documents: bool) -> dict[str, Any]:
    """Return the authorization server's metadata (RFC 8414)."""
    return {
        "issuer": site.url,
        "authorization_endpoint": site.url + AUTHORIZE,
        "token_endpoint": site.url + TOKEN,
        "registration_endpoint": site.url + REGISTER,
        "revocation_endpoint": site.url + REVOKE,
        "jwks_uri": site.url + KEYS,
        # No scope gives or withholds anything. This one tells clients that they will get refresh tokens.
        "scopes_supported": ["offline_access"],
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": GRANT_TYPES,
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": get_args(Method),
        "revocation_endpoint_auth_methods_supported": get_args(Method),
        "authorization_response_iss_parameter_supported": True,
        "client_id_metadata_document_supported": takes_documents,
    }
